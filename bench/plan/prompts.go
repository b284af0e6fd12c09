package plan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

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
		} else if prompts, err = readPrompts(choice, tell); errors.Is(err, fs.ErrNotExist) {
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
				return nil, BadChoicef("%s: more than %d prompts; `replay` takes long lists", choice, maxPrompts)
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
	extension := filepath.Ext(path)
	if slices.Contains([]string{".csv", ".tsv", ".yaml", ".yml", ".toml"}, strings.ToLower(extension)) {
		return nil, fmt.Errorf("%s: prompts are not read from %s files; give a .txt file with one prompt a line, a .json array or a .jsonl file", path, extension)
	}
	parse, form := parseLines, "one a line"
	if strings.Contains(strings.ToLower(extension), "json") {
		parse, form = parseJSONPrompts, "as JSON"
	}
	if prompts, err = parse(content); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	} else if len(prompts) == 0 {
		return nil, fmt.Errorf("%s: no prompt in it", path)
	}
	if len(prompts) <= maxPrompts { // of a longer file only the start is read, to refuse it
		tell(fmt.Sprintf("Read %s from %s, %s.", report.Count(len(prompts), "prompt"), text.Name(filepath.Base(path)), form))
	}
	for i, p := range prompts {
		numbered := fmt.Sprintf("%s_%d", strings.TrimSuffix(filepath.Base(path), extension), i+1)
		prompts[i].Name, prompts[i].MaxTokens = text.Name(cmp.Or(p.Name, numbered)), cmp.Or(p.MaxTokens, DefaultMaxTokens)
	}
	return prompts, nil
}

func parseLines(content []byte) (prompts []Prompt, _ error) {
	for line := range bytes.FieldsFuncSeq(content, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if prompt := bytes.TrimSpace(line); len(prompt) > 0 && len(prompts) <= maxPrompts {
			prompts = append(prompts, Prompt{Text: string(prompt)})
		}
	}
	return prompts, nil
}

// parseJSONPrompts reads objects or strings, in an array or one after another.
func parseJSONPrompts(content []byte) (prompts []Prompt, err error) {
	decoder := json.NewDecoder(bytes.NewReader(content))
	ending := ""
	if bytes.HasPrefix(bytes.TrimSpace(content), []byte("[")) {
		ending = "]"
		_, _ = decoder.Token() // the bracket just seen
	}
	for decoder.More() && len(prompts) <= maxPrompts {
		var entry json.RawMessage
		var p Prompt
		start := len(content) - len(bytes.TrimLeft(content[decoder.InputOffset():], ", \t\r\n"))
		if err = decoder.Decode(&entry); err == nil && json.Unmarshal(entry, &p.Text) != nil {
			strict := json.NewDecoder(bytes.NewReader(entry))
			strict.DisallowUnknownFields()
			err = strict.Decode(&p)
		}
		if err == nil && (strings.TrimSpace(p.Text) == "" || p.MaxTokens < 0 || p.MaxTokens > MaxContext) {
			err = errors.New("no text, or a token limit out of range")
		}
		if err != nil {
			return nil, fmt.Errorf(`line %d: %w; a prompt looks like {"name": "mine", "prompt": "...", "max_tokens": 256}`,
				1+bytes.Count(content[:start], []byte("\n")), err)
		}
		prompts = append(prompts, p)
	}
	rest := string(bytes.TrimSpace(content[decoder.InputOffset():]))
	if len(prompts) <= maxPrompts && rest != ending {
		return nil, errors.New("its brackets do not match")
	}
	return prompts, nil
}
