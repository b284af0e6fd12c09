package process

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"asiai-proxy/internal/engine"
)

// couldBeEngine spares most processes the reading of their arguments. The kernel's name may be cut
// short, or be a title that the program gave itself, so only the first word of a command counts.
func couldBeEngine(name string) bool {
	name = strings.ToLower(name)
	return strings.HasPrefix(name, "python") || kindWithCommand(func(served string) bool {
		return strings.HasPrefix(name, served[:strings.IndexAny(served+" ", " ._")])
	}) != ""
}

func kindWithCommand(matches func(served string) bool) engine.Kind {
	return engine.KindWith(func(t *engine.Traits) bool { return slices.ContainsFunc(t.Commands, matches) })
}

// A command is a program, or the script or module that Python runs, with its arguments.
type command struct {
	program string // in lower case, without its directory
	args    []string
}

func parseCommand(argv []string) command {
	if len(argv) == 0 {
		return command{}
	}
	c := command{strings.ToLower(path.Base(argv[0])), argv[1:]}
	if !strings.HasPrefix(c.program, "python") {
		return c
	}
	for i := 0; i < len(c.args) && c.args[i] != "-c"; i++ {
		switch arg := c.args[i]; {
		case arg == "-W" || arg == "-X":
			i++
		case !strings.HasPrefix(arg, "-"):
			return command{strings.ToLower(path.Base(arg)), c.args[i+1:]}
		}
	}
	return c
}

func (c command) runs(subcommand string) bool { return len(c.args) > 0 && c.args[0] == subcommand }

// kind returns the engine that the command serves. Clients, such as `ollama run`, have none.
func (c command) kind() engine.Kind {
	if c.program == "" {
		return ""
	}
	return kindWithCommand(func(served string) bool {
		return served == c.program || len(c.args) > 0 && served == c.program+" "+c.args[0]
	})
}

// port returns the port that the arguments name, or 0. As in the engines, the last one wins.
func (c command) port() (port int) {
	for i, arg := range c.args {
		flag, value, joined := strings.Cut(arg, "=")
		if !joined && i+1 < len(c.args) {
			value = c.args[i+1]
		}
		switch flag {
		case "--port", "--api-port", "--listen", "-listen":
			if n, err := strconv.ParseUint(value[strings.LastIndex(value, ":")+1:], 10, 16); err == nil {
				port = int(n)
			}
		}
	}
	return port
}

// runner names the kind of runner that a child of Ollama is.
func (c command) runner() string {
	switch {
	case c.program == "llama-server":
		return "llama-server"
	case c.program != "ollama" || !c.runs("runner"):
		return ""
	case slices.Contains(c.args, "--mlx-engine"):
		return "mlx"
	case slices.Contains(c.args, "--ollama-engine"):
		return "ollama-engine"
	}
	return "llama.cpp"
}
