// Package store keeps records and benchmarks in one SQLite file, which several processes may share.
package store

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// DefaultKeep is how many live requests are kept: about a gigabyte.
const DefaultKeep = 1_000_000

// How long a write waits for another process's.
const busyTimeout = time.Second

// A Store opens its file when first used, and again after a failure, so that it recovers by itself
// once the disk has room or a lock is gone.
type Store struct {
	Path string
	Keep int // the newest live requests to keep; 0 for DefaultKeep
	Log  *slog.Logger

	mu sync.Mutex
	db *sql.DB
}

// Exists reports whether there is a file to read. Reading a store creates it otherwise.
func (s *Store) Exists() bool {
	_, err := os.Stat(s.Path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Check opens the database, creating or migrating it as needed. It changes nothing in a damaged file.
func (s *Store) Check() error {
	_, err := s.open()
	return err
}

// CheckWritable writes a row as it is.
func (s *Store) CheckWritable() error {
	db, err := s.open()
	if err != nil {
		return err
	}
	return transact(db, func(tx *sql.Tx) error {
		_, err := tx.Exec("UPDATE request_count SET count = count")
		return err
	})
}

// Close releases the file.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	db := s.db
	if s.db = nil; db == nil {
		return nil
	}
	return db.Close()
}

func (s *Store) open() (*sql.DB, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db != nil {
		return s.db, nil
	}
	if err := createPrivate(s.Path); err != nil {
		return nil, err
	}
	// In WAL mode, NORMAL loses nothing when the process is killed, and spares a flush for each batch.
	options := url.Values{"_txlock": {"immediate"}, "_pragma": {
		fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds()), "synchronous(NORMAL)",
		"cache_size(-512)", "journal_size_limit(4194304)", "foreign_keys(1)",
	}}
	db, err := sql.Open("sqlite", "file:"+(&url.URL{Path: s.Path}).EscapedPath()+"?"+options.Encode())
	if err == nil {
		if err = migrate(db); err != nil {
			_ = db.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Path, err)
	}
	s.db = db
	return db, nil
}

// createPrivate makes the file before SQLite can, which would let everyone read it.
// SQLite gives its side files the same mode.
func createPrivate(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return file.Close()
}

// write runs change in a transaction. A damaged file is kept under another name and a new one begun.
func (s *Store) write(change func(*sql.Tx) error) error {
	attempt := func() error {
		db, err := s.open()
		if err != nil {
			return err
		}
		return transact(db, change)
	}
	err := attempt()
	if IsDamaged(err) {
		if err = s.setAside(); err == nil {
			err = attempt()
		}
	}
	if err != nil && code(err) != codes.SQLITE_BUSY {
		_ = s.Close() // a file opened read-only, say, stays so until it is opened again
	}
	return err
}

func transact(db *sql.DB, change func(*sql.Tx) error) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	if err := change(tx); err != nil {
		_ = tx.Rollback() // SQLite has rolled back by itself after the errors that make this fail
		return err
	}
	return tx.Commit()
}

func code(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return codes.SQLITE_OK
}

// IsDamaged reports whether err says that the file is corrupt, or no database at all.
func IsDamaged(err error) bool {
	return code(err) == codes.SQLITE_CORRUPT || code(err) == codes.SQLITE_NOTADB
}

func (s *Store) setAside() error {
	_ = s.Close() // it is damaged already
	aside := s.Path + ".damaged-" + time.Now().Format("20060102-150405.000")
	for _, suffix := range []string{"-wal", "-shm", ""} {
		if err := os.Rename(s.Path+suffix, aside+suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	s.Log.Warn("The database was damaged. It is kept as " + aside + ", and a new one is begun.")
	return nil
}
