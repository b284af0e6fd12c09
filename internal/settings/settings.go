// Package settings fills the flags that were not given from ASIAI_* variables and a TOML file.
// Every flag is a setting under its own name, so nothing lists them twice.
package settings

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Variable returns the environment variable for a flag.
func Variable(flag string) string {
	return "ASIAI_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// ApplyEnvironment sets the flags that were not given from their variables. A list is comma-separated.
func ApplyEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		value := strings.TrimSpace(os.Getenv(Variable(flag.Name)))
		if flag.Changed || value == "" || err != nil || !settable(flag) || has(flag, notShared) {
			return
		}
		values := []string{value}
		if _, isList := flag.Value.(pflag.SliceValue); isList {
			values = strings.Split(value, ",")
		}
		err = set(flag, Variable(flag.Name), values)
	})
	return err
}

func settable(flag *pflag.Flag) bool { return flag.Name != "help" && flag.Name != "version" }

func set(flag *pflag.Flag, origin string, values []string) error {
	for _, value := range values {
		if flag.Value.Set(strings.TrimSpace(value)) != nil {
			return fmt.Errorf("%s: %q is not a valid %s; it sets --%s: %s", origin, value, flag.Value.Type(), flag.Name, flag.Usage)
		}
	}
	flag.Changed = true
	annotate(flag, setBy, origin)
	return nil
}

// ApplyFile sets the flags that are still not given from a TOML file. A key at the top is for every
// command that has the flag; one in a command's table, such as [bench], is for that command and wins.
func ApplyFile(command *cobra.Command, name, path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var file map[string]any
	if err := toml.Unmarshal(bytes.TrimPrefix(content, []byte("\ufeff")), &file); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			return fmt.Errorf("%s, line %d: %w", path, line, err)
		}
		return fmt.Errorf("%s: %w", path, err)
	}
	known := flagsByCommand(command.Root())
	top, own := map[string]any{}, map[string]any{}
	for key, value := range file {
		table, isTable := value.(map[string]any)
		section := normalize(key)
		if !isTable {
			table, section = map[string]any{key: value}, ""
		} else if known[section] == nil {
			return fmt.Errorf("%s: no command is named [%s]; there are: %s", path, key, list(known))
		}
		for key, value := range table {
			if !known[section][normalize(key)] {
				return fmt.Errorf("%s: unknown key %q; accepted here: %s", path, key, list(known[section]))
			}
			switch section {
			case name:
				own[normalize(key)] = value
			case "":
				top[normalize(key)] = value
			}
		}
	}
	maps.DeleteFunc(top, func(key string, _ any) bool { return has(command.Flags().Lookup(key), notShared) })
	maps.Copy(top, own)
	for key, value := range top {
		if flag := command.Flags().Lookup(key); flag != nil && !flag.Changed {
			if err := setFromFile(flag, path+": "+key, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func setFromFile(flag *pflag.Flag, origin string, value any) error {
	items, isList := value.([]any)
	if _, takesList := flag.Value.(pflag.SliceValue); !isList {
		items = []any{value}
	} else if !takesList {
		return fmt.Errorf("%s takes one value, not a list", origin)
	}
	values := make([]string, len(items))
	for i, item := range items {
		if _, isTable := item.(map[string]any); isTable {
			return fmt.Errorf("%s takes what --%s takes, not a table", origin, flag.Name)
		}
		values[i] = fmt.Sprint(item)
	}
	return set(flag, origin, values)
}

func normalize(key string) string { return strings.ToLower(strings.ReplaceAll(key, "_", "-")) }

// flagsByCommand returns the names of each command's flags, and under "" those of all.
func flagsByCommand(root *cobra.Command) map[string]map[string]bool {
	known := map[string]map[string]bool{"": {}}
	for _, command := range root.Commands() {
		names := map[string]bool{}
		for _, flags := range []*pflag.FlagSet{command.LocalFlags(), root.PersistentFlags()} {
			flags.VisitAll(func(flag *pflag.Flag) {
				if settable(flag) && flag.Name != "config" {
					names[flag.Name], known[""][flag.Name] = true, true
				}
			})
		}
		known[command.Name()] = names
	}
	return known
}

func list[V any](names map[string]V) string {
	return strings.TrimPrefix(strings.Join(slices.Sorted(maps.Keys(names)), ", "), ", ")
}
