package process

import (
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"

	"asiai-proxy/internal/engine"
)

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

// kind returns the engine after which the program is named, if any. That finds no engine: it tells
// more of a process that is known to listen.
func (c command) kind() engine.Kind {
	if c.isOllamaRunner() {
		return ""
	}
	kind, _ := lo.Find(engine.Kinds(), func(kind engine.Kind) bool { return stem(string(kind)) == stem(c.program) })
	return kind
}

var separators = strings.NewReplacer("-", "", "_", "", " ", "")

// stem is the same for llama.cpp, llama-server and llama, and for mlx-lm and mlx_lm.server.
func stem(name string) string {
	name, _, _ = strings.Cut(name, ".")
	return strings.TrimSuffix(separators.Replace(name), "server")
}

func (c command) runs(subcommands ...string) bool {
	return len(c.args) > 0 && slices.Contains(subcommands, c.args[0])
}

// value returns that of a flag, or "".
func (c command) value(flag string) string {
	for i, arg := range c.args {
		if value, joined := strings.CutPrefix(arg, flag+"="); joined {
			return value
		} else if arg == flag && i+1 < len(c.args) {
			return c.args[i+1]
		}
	}
	return ""
}

func (c command) isOllamaRunner() bool {
	return strings.HasPrefix(c.program, "ollama") && c.runs("runner")
}

// runner names the kind of runner that a child of Ollama is.
func (c command) runner() string {
	switch model := c.value("--model"); {
	case c.program == "llama-server":
		return "llama-server"
	case !c.isOllamaRunner():
		return ""
	case slices.Contains(c.args, "--mlx-engine"):
		return "mlx"
	case slices.Contains(c.args, "--ollama-engine"):
		return "ollama-engine"
	case model == "":
		return ""
	case path.IsAbs(model) || strings.HasPrefix(path.Base(model), "sha256-"):
		return "llama.cpp"
	}
	// Newer builds have no other runner of their own, and give it the model's name in place of a blob.
	return "mlx"
}
