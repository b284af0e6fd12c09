// Package private writes the user's files: readable by their owner alone, and never at the cost of what they held.
package private

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

const mode = 0o600

// Replace gives a file new content, whole or not at all.
func Replace(path string, content []byte) error {
	if isStream(path) {
		return os.WriteFile(path, content, mode)
	}
	pending, err := begin(path)
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // it only removes a file that never got the name
	if _, err := pending.Write(content); err != nil {
		return about(path, err)
	}
	return about(path, pending.CloseAtomicallyReplace())
}

// CheckReplace finds out what would keep Replace from starting, and changes nothing.
func CheckReplace(path string) error {
	if isStream(path) {
		return nil
	}
	pending, err := begin(path)
	if err != nil {
		return err
	}
	return pending.Cleanup()
}

// isStream holds for a pipe or a device, which has no content to lose and must stay what it is.
func isStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

func begin(path string) (*renameio.PendingFile, error) {
	// A rename would go through even if the user had made the file read-only.
	if existing, err := os.OpenFile(path, os.O_WRONLY, 0); err == nil {
		_ = existing.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	target := path
	if linked, err := filepath.EvalSymlinks(path); err == nil {
		target = linked
	} else if missing, err := os.Readlink(path); err == nil {
		target = missing
		if !filepath.IsAbs(missing) {
			target = filepath.Join(filepath.Dir(path), missing)
		}
	}
	pending, err := renameio.NewPendingFile(target, renameio.WithTempDir(filepath.Dir(target)), renameio.WithPermissions(mode))
	return pending, about(path, err)
}

// about names the user's file in an error, in place of the temporary one.
func about(path string, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return &fs.PathError{Op: "write", Path: path, Err: failure.Err}
	}
	return err
}

// Same reports whether two paths lead to one file, under whatever spelling or link.
func Same(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
