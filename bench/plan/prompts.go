package plan

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"asiai-proxy/internal/recording"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/text"
)

// A Prompt is one user message, and the most tokens to answer it with.
type Prompt struct {
	Name      string `json:"name"`
	Text      string `json:"prompt"`
	MaxTokens int    `json:"max_tokens"`
}

// QuickPrompt names the one prompt of --quick.
const QuickPrompt = "code"

// StandardPrompts each ask for more than their limit allows, so that a model seldom stops early.
func StandardPrompts() []Prompt {
	return []Prompt{
		{QuickPrompt, "Write a Python class for a least-recently-used cache whose entries can expire. Give it get, put, delete " +
			"and resize methods with type hints and docstrings, and then write a unit test for each method.", 512},
		{"tool_call", "You can call find_trains(origin, destination, date), book_room(city, date, nights) and get_forecast(city, date). " +
			"Plan a trip that leaves Lyon on 3 May and spends two nights each in Turin, Milan, Zurich and Munich. " +
			"Answer only with a JSON array of all the calls needed, each with its name and arguments.", 256},
		{"reasoning", "A bakery has 90 kg of flour and 40 oven hours. A batch of bread takes 6 kg and 2 hours and earns 30 euros; " +
			"a batch of cakes takes 3 kg and 4 hours and earns 45 euros. Which whole numbers of batches earn the most? " +
			"Reason step by step, test every corner case, and check your answer.", 384},
		{"long_gen", "Write a complete Bash script that backs up a list of folders to a second disk each night. It must parse options, " +
			"take a lock, check free space, make incremental snapshots, verify checksums, prune old snapshots, keep a log, " +
			"and restore on request. Use one commented function for each step, and end with a full manual.", 1024},
	}
}

const (
	maxPrompts    = 1000
	maxPromptFile = 64 << 20
	// DefaultMaxTokens is for a user's prompt that gives no limit.
	DefaultMaxTokens = 256
)

// ChoosePrompts returns the prompts that each choice stands for: a standard one by its name, or those in a file.
// It tells how each file was read.
func ChoosePrompts(choices []string, tell func(line string)) (chosen []Prompt, err error) {
	standard := StandardPrompts()
	for _, choice := range choices {
		var prompts []Prompt
		choice = strings.TrimSpace(choice)
		if at := slices.IndexFunc(standard, func(p Prompt) bool { return strings.EqualFold(p.Name, choice) }); at >= 0 {
			prompts = standard[at : at+1]
		} else {
			prompts, err = readPrompts(choice, tell)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil, BadChoicef("--prompts %q is neither a file nor one of code, tool_call, reasoning and long_gen", choice)
		} else if err != nil {
			return nil, BadChoice{err}
		}
		for _, prompt := range prompts {
			if at := slices.IndexFunc(chosen, func(p Prompt) bool { return p.Name == prompt.Name }); at < 0 {
				chosen = append(chosen, prompt)
			} else if chosen[at] != prompt {
				return nil, BadChoicef("%s: two prompts are named %q; give each its own name", choice, prompt.Name)
			}
			if len(chosen) > maxPrompts {
				return nil, BadChoicef("%s: more than %d prompts; `replay` takes long lists, or their start with --limit", choice, maxPrompts)
			}
		}
	}
	return chosen, nil
}

func readPrompts(path string, tell func(string)) (prompts []Prompt, err error) {
	content, err := text.ReadFile(path, maxPromptFile)
	if err != nil {
		return nil, err
	}
	extension, form := filepath.Ext(path), "one a line"
	for p, err := range recording.Prompts(content, strings.Contains(strings.ToLower(extension), "json")) {
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", path, err)
		case p.MaxTokens > MaxContext:
			return nil, fmt.Errorf("%s: line %d: a token limit over %d", path, p.Line, MaxContext)
		case p.Line > 0:
			form = "as JSON"
		// One column without a header, or a bare list, cannot be told from prose, and would keep its quotes and dashes.
		case slices.Contains([]string{".csv", ".tsv", ".yaml", ".yml", ".toml"}, strings.ToLower(extension)):
			return nil, fmt.Errorf("%s: prompts are not read from %s files; give a .txt file with one prompt a line, a .json array or a .jsonl file", path, extension)
		}
		numbered := fmt.Sprintf("%s_%d", strings.TrimSuffix(filepath.Base(path), extension), len(prompts)+1)
		prompts = append(prompts, Prompt{text.Name(cmp.Or(p.Name, numbered)), p.Text, cmp.Or(p.MaxTokens, DefaultMaxTokens)})
		if len(prompts) > maxPrompts { // enough to refuse it
			return prompts, nil
		}
	}
	if len(prompts) == 0 {
		return nil, fmt.Errorf("%s: no prompt in it", path)
	}
	tell(fmt.Sprintf("Read %s from %s, %s.", report.Count(len(prompts), "prompt"), text.Name(filepath.Base(path)), form))
	return prompts, nil
}
