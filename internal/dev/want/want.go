// Package want holds the assertions that tests share.
package want

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func Says(t testing.TB, text string, said ...string) {
	t.Helper()
	for _, want := range said {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

// Near allows the share tolerance either way.
func Near(t testing.TB, what string, got *float64, want, tolerance float64) {
	t.Helper()
	if got == nil {
		t.Errorf("%s is absent, want %v", what, want)
	} else if !(max(*got-want, want-*got) <= tolerance*max(want, -want)) {
		t.Errorf("%s = %v, want %v", what, *got, want)
	}
}

// NoError ends the test if there is one.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// JSON returns a value as that.
func JSON(t testing.TB, value any) string {
	t.Helper()
	encoded, err := json.Marshal(value)
	NoError(t, err)
	return string(encoded)
}

// File returns the path of a new file with the content.
func File(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// UTF16 returns ASCII text as Windows saves it.
func UTF16(text string) string {
	return "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00"
}

// patience is far beyond what anything takes, even on a busy machine.
const patience = time.Minute

// Eventually polls until the condition holds, and reports whether it did. It may be called from any goroutine.
func Eventually(t testing.TB, what string, holds func() bool) bool {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Errorf("waited in vain for %s", what)
			return false
		}
	}
	return true
}
