package private

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// A Log appends to whichever file has its path, and begins a new one if that was moved or deleted.
type Log struct {
	path string

	mu     sync.Mutex
	file   *os.File
	opened fs.FileInfo
}

// OpenLog makes the file if need be, and makes it private.
func OpenLog(path string) (*Log, error) {
	l := &Log{path: path}
	return l, l.open()
}

func (l *Log) open() error {
	file, err := os.OpenFile(l.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, mode)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() {
		err = file.Chmod(mode)
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	if l.file != nil {
		_ = l.file.Close() // every write to it has returned
	}
	l.file, l.opened = file, info
	return nil
}

func (l *Log) follow() error {
	if named, err := os.Stat(l.path); err == nil && os.SameFile(named, l.opened) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return err
	}
	return l.open()
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.follow(); err != nil {
		return 0, err
	}
	return l.file.Write(p)
}

// EndsMidLine reports whether the last write, by whomever, was cut short.
func (l *Log) EndsMidLine() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.follow() != nil {
		return false
	}
	last := []byte{'\n'}
	if info, err := l.file.Stat(); err == nil && info.Size() > 0 {
		_, _ = l.file.ReadAt(last, info.Size()-1) // a pipe has no end to read
	}
	return last[0] != '\n'
}

// Close closes the file.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.file.Close()
}
