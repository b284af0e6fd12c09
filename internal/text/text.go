// Package text takes in text from outside: users' files, and names that must be safe to keep and show.
package text

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode"
)

// maxName is the longest name kept, in bytes. Real model names, even as paths, are far shorter.
const maxName = 200

// Name returns s as one short line of valid UTF-8, without control or direction characters.
// It is applied where a name enters, so that no terminal, log or exporter meets the original.
func Name(s string) string {
	if len(s) > maxName {
		s = strings.Clone(s[:maxName])
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, s)
}

// Digest stands for the parts in a few characters.
func Digest(parts ...any) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%v\x00", part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}
