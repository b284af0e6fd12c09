package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// How long a write waits for another process's.
const busyTimeout = time.Second

// sideFiles returns the names of SQLite's write-ahead log and its index. They go by name alone, so
// those that a moved database leaves behind would be taken for part of the next one.
func sideFiles(path string) []string { return []string{path + "-wal", path + "-shm"} }

// A file is an open database.
type file struct {
	path   string
	opened map[string]fs.FileInfo // the database and its side files, by name
	db     *sql.DB
	users  int // guarded by the store

	writing sync.Mutex
	writer  *sql.Conn // never reconnects by name, so it still reaches a file that has moved
}

// openFile creates or migrates the database as needed.
func openFile(path string) (f *file, isNew bool, err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, false, err
	}
	unlock, err := lockNames(path)
	if err != nil {
		return nil, false, err
	}
	defer unlock()
	if isNew, err = createPrivate(path); err != nil {
		return nil, false, err
	}
	// In WAL mode, NORMAL loses nothing when the process is killed, and spares a flush for each batch.
	// The cache (in KiB) and the log (in bytes) are kept small, since the proxy runs all day.
	f, err = connect(path, "synchronous(NORMAL)", "cache_size(-512)", "journal_size_limit(4194304)", "foreign_keys(1)")
	if err == nil {
		if err = f.migrate(); err != nil {
			_ = f.close()
		}
	}
	if err != nil {
		return nil, false, fmt.Errorf("%s: %w", path, err)
	}
	for _, side := range sideFiles(path) {
		if info, err := os.Stat(side); err == nil {
			f.opened[side] = info
		}
	}
	return f, isNew, nil
}

// connect opens a database that exists.
func connect(path string, pragmas ...string) (*file, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	options := url.Values{
		"mode": {"rw"}, "_txlock": {"immediate"},
		"_pragma": append(pragmas, fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds())),
	}
	db, err := sql.Open("sqlite", "file:"+(&url.URL{Path: path}).EscapedPath()+"?"+options.Encode())
	if err != nil {
		return nil, err
	}
	writer, err := db.Conn(context.Background())
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &file{path: path, opened: map[string]fs.FileInfo{path: info}, db: db, writer: writer}, nil
}

// lockNames keeps other processes from opening, making or renaming the databases of path's folder.
func lockNames(path string) (unlock func(), err error) {
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	// Some network file systems lock no folder. SQLite cannot share a file there either.
	_ = syscall.Flock(int(folder.Fd()), syscall.LOCK_EX)
	return func() { _ = folder.Close() }, nil
}

// namesAreLocked reports whether a process may be mending the database, and would miss a write.
func namesAreLocked(path string) bool {
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return false
	}
	defer folder.Close()
	return errors.Is(syscall.Flock(int(folder.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// createPrivate makes the file before SQLite can, which would let everyone read it.
// SQLite gives its side files the same mode.
func createPrivate(path string) (isNew bool, err error) {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	if err := remove(sideFiles(path)...); err != nil {
		return false, err
	}
	return true, os.WriteFile(path, nil, 0o600)
}

func remove(paths ...string) error {
	for _, path := range paths {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func isNamed(file fs.FileInfo, path string) bool {
	named, err := os.Stat(path)
	return err == nil && os.SameFile(file, named)
}

// moved reports whether any of the files has been renamed, replaced or deleted.
func (f *file) moved() bool {
	for path, info := range f.opened {
		if !isNamed(info, path) {
			return true
		}
	}
	return false
}

func (f *file) transact(change func(*sql.Tx) error) error {
	f.writing.Lock()
	defer f.writing.Unlock()
	tx, err := f.writer.BeginTx(context.Background(), nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit, and where SQLite has rolled back by itself
	if err := change(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// complete writes the log into the database, which SQLite does not do for one that has moved.
func (f *file) complete() error {
	f.writing.Lock()
	defer f.writing.Unlock()
	_, err := f.writer.ExecContext(context.Background(), "PRAGMA wal_checkpoint(TRUNCATE)")
	return err
}

// vacateIfMoved clears the way for the next file of this name.
func (f *file) vacateIfMoved() error {
	if !f.moved() {
		return nil
	}
	err := f.complete()
	unlock, noFolder := lockNames(f.path)
	if noFolder != nil {
		return err
	}
	defer unlock()
	for _, side := range sideFiles(f.path) {
		if isNamed(f.opened[side], side) {
			err = errors.Join(err, remove(side))
		}
	}
	return err
}

func (f *file) close() (err error) {
	if !isNamed(f.opened[f.path], f.path) {
		err = f.complete() // a reader may have kept the last of the log out until now
	}
	return errors.Join(err, f.writer.Close(), f.db.Close())
}
