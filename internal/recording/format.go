package recording

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// A file's format is told from so many lines at its start, and so many bytes.
const sampleLines, sampleBytes = 20, 64 << 10

var (
	jsonOpening = regexp.MustCompile(`^([\[{\s]+$|(\[\s*)*([\[{]\s*["']|\{\s*\w+\s*:\s*["'\[]))`)
	wordsAfter  = regexp.MustCompile(`[}\]][,:]? +\pL[^{}\[\]"]*$`)
	comment     = regexp.MustCompile(`^\s*(#|//|/\*|\x60{3})`) // or Markdown's fence
	tableRule   = regexp.MustCompile(`^\|?(\s*:?-{3,}:?\s*\|)+(\s*:?-{3,}:?)?$`)
	iniValue    = regexp.MustCompile(`^[\w.-]+\s*=`)
	xmlOpening  = regexp.MustCompile(`^<([\w:-]+)`)
	tomlTable   = regexp.MustCompile(`^\[\[?[\w.-]+\]\]?$`)
	tomlValue   = regexp.MustCompile(`^[\w.-]+\s*=\s*("""|'''|\[$|(".*"|'.*'|\[.*\]|[\d.]+|true|false)\s*(#.*)?$)`)
	// A key that opens a block, a list of mappings, or a key that no prose starts with.
	yamlOpening = regexp.MustCompile(`^(---|%YAML|([\w-]+: .*\n)*[\w-]+:( [|>][+-]?)?\n( |- )|- [a-z_]+: .*\n  |(- )?([\w-]+: .*\n)?(prompts?|messages|max_tokens): )`)
	columnLabel = regexp.MustCompile(`^([\pL_#][\pL\d_.-]*( [\pL\d_.-]+)?)?$`)
	knownColumn = regexp.MustCompile(`(?i)^(prompts?|text|question|instruction|input|messages?|content|max_tokens)$`)
	// Prose has a space after its commas, and digits on both sides of one within a number.
	numberedRow = regexp.MustCompile(`^\d+[,;][^\d ]|\D[,;]\d+$`)
)

// textLines yields the lines that are not blank, without the blanks at their ends.
func textLines(content []byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range bytes.FieldsFuncSeq(content, func(r rune) bool { return r == '\n' || r == '\r' }) {
			if len(bytes.TrimSpace(line)) > 0 && !yield(string(bytes.TrimRight(line, blanks))) {
				return
			}
		}
	}
}

func sample(content []byte) []string {
	content = bytes.TrimSpace(content)
	return lo.Slice(slices.Collect(textLines(content[:min(len(content), sampleBytes)])), 0, sampleLines)
}

// isJSON reports whether a file is meant as JSON, sound or not. Prose may open with a bracket too, or be all quotations.
func isJSON(content []byte) bool {
	lines := lo.DropWhile(sample(content), comment.MatchString)
	switch {
	case len(lines) == 0:
		return false
	case strings.ContainsAny(lines[0][:1], "[{") && (isJSONLine(lines[0]) || json.Valid(content)):
		return true
	}
	objects := lo.CountBy(lines, func(line string) bool { return line[0] == '{' && isJSONLine(line) })
	return objects > 0 && (2*objects > len(lines) || lines[0][0] == '"' && isJSONLine(lines[0]))
}

// isJSONLine holds for a value or the start of one, unless words follow it.
func isJSONLine(line string) bool {
	c := cursor{rest: []byte(line)}
	_, err := c.value()
	switch {
	case errors.Is(err, errEarlyEnd):
		return jsonOpening.MatchString(line)
	case err == nil && len(c.rest) == 0:
		return true
	}
	return jsonOpening.MatchString(line) && !wordsAfter.MatchString(line) && (err != nil || bytes.IndexAny(c.rest, `{}[]",`) == 0)
}

// foreignFormat names the structure of a file that is neither JSON nor prose, and else returns "".
func foreignFormat(content []byte) string {
	for magic, name := range map[string]string{"PAR1": "Parquet", "\x1f\x8b": "gzip", "\x28\xb5\x2f\xfd": "Zstandard", "PK\x03\x04": "ZIP or Excel", "%PDF-": "PDF", `{\rtf`: "RTF"} {
		if bytes.HasPrefix(content, []byte(magic)) {
			return name
		}
	}
	if bytes.IndexByte(content[:min(len(content), sampleBytes)], 0) >= 0 {
		return "binary"
	}
	lines := slices.DeleteFunc(sample(content), func(line string) bool { return strings.HasPrefix(line, "# ") })
	switch {
	case len(lines) == 0 || isJSON(content):
	case isXML(bytes.TrimSpace(content)):
		return "XML or HTML"
	case slices.ContainsFunc(lo.Slice(lines, 0, 3), tomlValue.MatchString) && (tomlTable.MatchString(lines[0]) || tomlValue.MatchString(lines[0])):
		return "TOML"
	case len(lines) > 1 && tomlTable.MatchString(lines[0]) && iniValue.MatchString(lines[1]):
		return "INI"
	case slices.ContainsFunc(lines, tableRule.MatchString):
		return "Markdown table"
	case yamlOpening.MatchString(strings.Join(lines, "\n")):
		return "YAML"
	case isTable(lines, ',') || isTable(lines, ';') || len(lines) > 1 && lo.EveryBy(lines, numberedRow.MatchString):
		return "CSV"
	case isTable(lines, '\t'):
		return "TSV"
	}
	return ""
}

// isXML looks for a declaration, or for one element around others. A prompt may hold tags too.
func isXML(content []byte) bool {
	opening := strings.ToLower(string(content[:min(len(content), 256)]))
	root := xmlOpening.FindSubmatch(content[:min(len(content), 256)])
	if root == nil {
		return strings.HasPrefix(opening, "<?xml") || strings.HasPrefix(opening, "<!doctype")
	}
	_, after, closed := bytes.Cut(content, []byte("</"+string(root[1])+">"))
	return closed && len(after) == 0 && bytes.Count(content, []byte("</")) > 1
}

// isTable looks for a header that names a known column, or for rows of equal width below labels or parted by tabs.
func isTable(lines []string, separator rune) bool {
	const mostTitleRows = 2
	reader := csv.NewReader(strings.NewReader(strings.Join(lines, "\n")))
	reader.Comma, reader.LazyQuotes, reader.FieldsPerRecord = separator, true, -1
	rows, _ := reader.ReadAll() // with these settings any text is rows
	if len(rows) < 2 {
		return false
	}
	for i, row := range lo.Slice(rows, 0, mostTitleRows+1) {
		row = lo.Map(row, func(cell string, _ int) string { return strings.TrimSpace(cell) })
		if (i == 0 || len(row) > 1) && lo.EveryBy(row, columnLabel.MatchString) && slices.ContainsFunc(row, knownColumn.MatchString) {
			return true
		}
	}
	even := len(rows[0]) > 1 && lo.EveryBy(rows, func(row []string) bool { return len(row) == len(rows[0]) })
	return even && (separator == '\t' || lo.EveryBy(rows[0], columnLabel.MatchString))
}
