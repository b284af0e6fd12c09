package conversation

import "bytes"

// trimSyntax takes punctuation and the dialects' fixed words off both ends of a message or block.
// What is left stays the same when a client moves its cache_control mark, or wraps a string in a
// text block to carry one; neither reaches the model.
func trimSyntax(text []byte) []byte {
	const longestWord = len(`"cache_control"`)
	for len(text) > 0 {
		if isPunctuation(text[0]) {
			text = text[1:]
			continue
		}
		if text[0] != '"' {
			break
		}
		n := 1
		for n < min(longestWord, len(text)) && text[n] != '"' {
			n++
		}
		if n == len(text) || text[n] != '"' || !isFixedWord(text[1:n]) {
			break
		}
		text = text[n+1:]
	}
	for len(text) > 0 {
		last := len(text) - 1
		if isPunctuation(text[last]) {
			text = text[:last]
			continue
		}
		if text[last] != '"' {
			break
		}
		from := max(len(text)-longestWord, 0)
		opening := bytes.LastIndexByte(text[from:last], '"')
		if opening < 0 || !isFixedWord(text[from+opening+1:last]) {
			break
		}
		text = text[:from+opening]
	}
	return text
}

func isPunctuation(c byte) bool {
	return c <= ' ' || c == ',' || c == ':' || c == '{' || c == '}' || c == '[' || c == ']'
}

func isFixedWord(word []byte) bool {
	switch string(word) {
	case "role", "system", "developer", "user", "assistant", "content", "type", "text", "input_text", "message",
		"cache_control", "ephemeral", "ttl", "5m", "1h":
		return true
	}
	return false
}

// countWords counts the spaces that a letter follows, in a sample of the text.
func countWords(text []byte) int {
	const window, stride = 64, 2048
	if len(text) < window {
		return 0
	}
	found, read := 0, 0
	for at := (min(len(text), stride) - window) / 2; at+window <= len(text); at += stride {
		sample := (*[window]byte)(text[at:])
		for i := 1; i < window; i++ {
			if sample[i-1] == ' ' && sample[i] >= 'A' {
				found++
			}
		}
		read += window
	}
	return found * len(text) / read
}
