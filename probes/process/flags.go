package process

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/text"
)

// Flags returns the settings of the engine at an address, with those of the child that runs its
// model if there is just one. It is nil if the process is unknown.
func (t *Table) Flags(kind engine.Kind, address, home string) []string {
	server := t.server(kind, address)
	if !server.isEngine() {
		return nil
	}
	flags := Flags(kind, t.system.Args(server.pid), t.system.Environ(server.pid), home)
	if children := t.modelRunners(server.pid); flags != nil && len(children) == 1 {
		flags = append(flags, Flags("", t.system.Args(children[0]), t.system.Environ(children[0]), home)...)
		slices.Sort(flags)
	}
	return slices.Compact(flags)
}

// modelRunners returns the nearest descendants of an engine that serve a model for it.
func (t *Table) modelRunners(pid int) []int {
	parent := t.command(pid)
	runners := lo.Filter(t.tree(pid)[1:], func(child, _ int) bool {
		c := t.command(child)
		isWorker := c.kind() == parent.kind() && c.value("--port") == parent.value("--port")
		return c.isOllamaRunner() || c.kind() != "" && !isWorker
	})
	return lo.Reject(runners, func(child, _ int) bool { return lo.Some(t.lineage(child)[1:], runners) })
}

// Flags returns the settings in a command line and its environment, sorted: a flag with its values,
// such as "-t 4", or one of that engine's variables. It leaves out addresses, prompts and all that
// may be a secret, and writes the home folder as ~. It is nil without a command, and if the program
// has written a title over it. The kind, if known, is that of an engine whose program has another name.
func Flags(kind engine.Kind, argv, environ []string, home string) []string {
	if len(argv) == 0 || len(argv) > 1 && len(lo.Compact(argv[1:])) == 0 {
		return nil
	}
	c, flags := parseCommand(argv), []string{}
	add := func(name, joint string, values []string) {
		if isPrivate(name, values) || isAddress(name, values) {
			return
		}
		shown := strings.Join(lo.Map(values, func(value string, _ int) string { return plain(value, home) }), " ")
		flags = append(flags, text.Name(strings.TrimSpace(name+joint+shown)))
	}
	args, traits := c.args, cmp.Or(c.kind(), kind).Traits()
	if c.runs("serve", "server", "start") {
		args = args[1:]
	}
	for len(args) > 0 {
		name, values, rest := nextFlag(args)
		// There is no telling what text an unknown program takes as an operand, or after a short flag.
		if c.kind() != "" || strings.HasPrefix(name, "--") || name != "" && lo.EveryBy(values, notText.MatchString) {
			add(name, " ", values)
		}
		args = rest
	}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		if slices.ContainsFunc(traits.Variables, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			add(name, "=", []string{value})
		}
	}
	slices.Sort(flags)
	return slices.Compact(flags)
}

var (
	anyFlag     = regexp.MustCompile(`^--?[A-Za-z][\w.-]*(=|$)`)
	certainFlag = regexp.MustCompile(`^(-[a-z]{1,4}|--[a-z]+(-[a-z]+)*)(=|$)`)
)

// nextFlag takes a flag and its values off the arguments. Operands before the first flag have no name.
func nextFlag(args []string) (name string, values, rest []string) {
	if anyFlag.MatchString(args[0]) {
		flag, value, joined := strings.Cut(args[0], "=")
		name, args = flag, args[1:]
		if joined {
			values = []string{value}
		}
	}
	next := anyFlag
	if isPrivate(name, []string{"text"}) {
		next = certainFlag // a key may begin with a dash
	}
	for len(args) > 0 && !next.MatchString(args[0]) {
		values, args = append(values, args[0]), args[1:]
	}
	return name, values, args
}

const secretWords = `key|secret|passw|passphrase|auth|credential|cookie|header|bearer`

var (
	secretName = regexp.MustCompile(`(?i)` + secretWords + `|token($|[^si])|^-hft$|[-_](pass|pwd)$`)
	// These are settings with a number or a switch, as --max-tokens and --cache-prompt are.
	textName    = regexp.MustCompile(`(?i)tokens|prompt|message|instruction|system$|in.(prefix|suffix)|^-(p|r|sys)$`)
	notText     = regexp.MustCompile(`(?i)^(-?[\d.]{1,10}[kmg]?b?|on|off|true|false|auto)$`)
	secretValue = regexp.MustCompile(`(?i)(` + secretWords + `|token)\w*\\?["']?\s*[:=]|\bbearer |\b(sk-|hf_)[\w-]{16}|(prompt|message)"\s*:|\{[{%]`)

	addressName  = regexp.MustCompile(`(?i)(^|[-_])(host|hostname|port|listen|bind|addr|address|socket|uds)($|[-_](ip|path)$)`)
	addressValue = regexp.MustCompile(`^(\w+://)?(localhost|\d+(\.\d+){3}|\[[\da-f:]*\]):\d+`)

	urlCredentials = regexp.MustCompile(`://\S*@`)
	urlQuery       = regexp.MustCompile(`(://[^\s?#]*)[?#]\S*`)
)

func isPrivate(name string, values []string) bool {
	return secretName.MatchString(name) || textName.MatchString(name) && !lo.EveryBy(values, notText.MatchString) ||
		slices.ContainsFunc(values, func(value string) bool { return secretValue.MatchString(plain(value, "")) })
}

func isAddress(name string, values []string) bool {
	return name == "-p" || len(values) > 0 && addressName.MatchString(name) ||
		slices.ContainsFunc(values, func(value string) bool { return addressValue.MatchString(plain(value, "")) })
}

// plain takes the credentials and the query out of URLs, and the user's name out of paths.
func plain(value, home string) string {
	value = urlQuery.ReplaceAllString(urlCredentials.ReplaceAllString(value, "://"), "$1")
	home = strings.TrimRight(home, "/")
	if home == "" {
		return value
	}
	return regexp.MustCompile(`(^|[\s:=,"'])`+regexp.QuoteMeta(home)+`(/|$)`).ReplaceAllString(value, "$1~$2")
}
