package process

import (
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/text"
)

// Flags returns the settings of the engine on a port, with those of the child that runs its
// model if there is just one. It is nil if the process is unknown.
func (t *Table) Flags(kind engine.Kind, port int, home string) []string {
	servers := t.servers(kind, port)
	if slices.ContainsFunc(servers, t.leadsElsewhere) {
		return nil
	}
	if kind.IsKnown() {
		servers = lo.Filter(servers, func(pid, _ int) bool { return t.isA(kind)(pid) })
		if len(servers) == 0 {
			servers = lo.Compact([]int{t.Engine(kind, port).PID})
		}
	}
	if len(servers) != 1 {
		return nil
	}
	of := func(pid int) []string { return Flags(t.system.Args(pid), t.system.Environ(pid), home) }
	flags := of(servers[0])
	children := lo.Filter(t.tree(servers[0])[1:], func(pid, _ int) bool {
		above, supervised := t.supervisor(pid)
		c, supervisor := t.commands[pid], t.commands[above]
		isWorker := c.kind() == supervisor.kind() && c.port() == supervisor.port()
		return (above == servers[0] || !supervised) && (t.isEngine(pid) && !isWorker || c.runner() != "")
	})
	if flags != nil && len(children) == 1 {
		flags = append(flags, of(children[0])...)
		slices.Sort(flags)
	}
	return slices.Compact(flags)
}

// Flags returns the settings in a command line and its environment, sorted: a flag with its values,
// such as "-t 4", or one of that engine's variables. It leaves out addresses, prompts and all that
// may be a secret, and writes the home folder as ~. It is nil only without a command.
func Flags(argv, environ []string, home string) []string {
	if len(argv) == 0 {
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
	args, traits := c.args, c.kind().Traits()
	if len(args) > 0 && slices.Contains(traits.Commands, c.program+" "+args[0]) {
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
