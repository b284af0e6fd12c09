package settings

import (
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"
)

// What is noted on a flag, as its annotations.
const (
	notShared  = "not shared"
	takesPaths = "takes paths"
	setBy      = "set by"
)

func annotate(flag *pflag.Flag, key, value string) {
	if flag.Annotations == nil {
		flag.Annotations = map[string][]string{}
	}
	flag.Annotations[key] = []string{value}
}

func has(flag *pflag.Flag, key string) bool { return flag != nil && flag.Annotations[key] != nil }

// NotShared marks flags whose names mean something else to other commands. Neither a variable nor a
// key at the top of the file sets them.
func NotShared(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		annotate(flags.Lookup(name), notShared, "")
	}
}

// Origin returns the variable, or the file and key, that set a flag. It is empty for any other.
func Origin(flag *pflag.Flag) string { return strings.Join(flag.Annotations[setBy], "") }

// TakesPaths marks a flag that takes paths among other values.
func TakesPaths(flags *pflag.FlagSet, name string) { annotate(flags.Lookup(name), takesPaths, "") }

// IsPath reports whether a flag is so marked, or its help calls its value a `file` or a `folder`.
func IsPath(flag *pflag.Flag) bool {
	takes, _ := pflag.UnquoteUsage(flag)
	return takes == "file" || takes == "folder" || has(flag, takesPaths)
}

// Values returns a flag's value, or each of a list's.
func Values(flag *pflag.Flag) []string {
	if list, isList := flag.Value.(pflag.SliceValue); isList {
		return list.GetSlice()
	}
	return []string{flag.Value.String()}
}

// ExpandHome replaces a leading ~ in every path. No shell has done so in a file, nor behind --flag=.
func ExpandHome(flags *pflag.FlagSet, home string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if !flag.Changed || !IsPath(flag) {
			return
		}
		paths := Values(flag)
		for i, path := range paths {
			if path == "~" || strings.HasPrefix(path, "~/") {
				paths[i] = filepath.Join(home, path[1:])
			}
		}
		// These flags take any text.
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			_ = list.Replace(paths)
		} else {
			_ = flag.Value.Set(paths[0])
		}
	})
}
