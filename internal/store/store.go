// Package store keeps records and benchmarks in one SQLite file, which several processes may share.
package store

import (
	"database/sql"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// DefaultKeep is how many live requests are kept: about 1.5 GB.
const DefaultKeep = 1_000_000

// The file is closed after this long without use, which is a little more than the gap between two
// batches. At rest it is then whole by itself, for the user to copy, move or replace.
const idleTime = 600 * time.Millisecond

// A Store is whichever file has its Path. It opens that when it is used, and anew after a failure, so
// that it recovers by itself once the disk has room or a lock is gone.
type Store struct {
	Path string
	Keep int // the newest live requests to keep; 0 for DefaultKeep
	Log  *slog.Logger

	mu       sync.Mutex
	file     *file // nil while closed
	idle     *time.Timer
	existed  bool
	announce sync.Once    // that requests are deleted
	mendFrom atomic.Int64 // Unix nanoseconds before which no mending is tried again
}

// Exists reports whether there is a file to read. Reading a store creates it otherwise.
func (s *Store) Exists() bool {
	_, err := os.Stat(s.Path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Check opens the database, creating or migrating it as needed. It changes nothing in a damaged file.
func (s *Store) Check() error {
	return s.use(func(*file) error { return nil })
}

// CheckWritable writes a row as it is, and returns how many live requests are stored. It mends nothing.
func (s *Store) CheckWritable() (requests int, err error) {
	err = s.use(func(f *file) error {
		return f.transact(func(tx *sql.Tx) error {
			return tx.QueryRow("UPDATE request_count SET count = count RETURNING count").Scan(&requests)
		})
	})
	return requests, err
}

// Close releases the file.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.retire()
}

// use lends work the file that has the store's name now.
func (s *Store) use(work func(*file) error) error {
	f, err := s.acquire()
	if err != nil {
		return err
	}
	defer s.release(f)
	return work(f)
}

func (s *Store) acquire() (*file, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file != nil && s.file.moved() {
		s.warnOfClosing(s.retire())
	}
	if s.file == nil {
		f, isNew, err := openFile(s.Path)
		if err != nil {
			return nil, err
		}
		if isNew && s.existed {
			s.Log.Warn("The database was moved or deleted, so a new one is begun at " + s.Path + ".")
		}
		s.file, s.existed = f, true
	}
	s.file.users++
	return s.file, nil
}

func (s *Store) release(f *file) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f.users--
	switch {
	case f.users > 0:
	case f != s.file:
		s.warnOfClosing(f.close())
	case s.idle == nil:
		s.idle = time.AfterFunc(idleTime, s.closeIfIdle)
	default:
		s.idle.Reset(idleTime)
	}
}

func (s *Store) closeIfIdle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file != nil && s.file.users == 0 {
		s.warnOfClosing(s.retire())
	}
}

// retire gives up the open file, which its last user closes. s.mu is held.
func (s *Store) retire() error {
	f := s.file
	if f == nil {
		return nil
	}
	s.file = nil
	err := f.vacateIfMoved()
	if f.users == 0 {
		err = errors.Join(err, f.close())
	}
	return err
}

func (s *Store) warnOfClosing(err error) {
	if err != nil && !IsDamaged(err) { // damage is told of where it is mended
		s.Log.Warn("Closing the database: " + err.Error())
	}
}

// useSound is use, which mends a damaged file and then tries once more.
func (s *Store) useSound(work func(*file) error) error {
	seen, _ := os.Stat(s.Path) // a file that is not there yet has no damage
	err := s.use(work)
	if IsDamaged(err) {
		if mendErr := s.mend(seen); mendErr != nil {
			return errors.Join(err, mendErr)
		}
		err = s.use(work)
	}
	return err
}

var errMoving = errors.New("the database is being replaced")

// write runs change in a transaction.
func (s *Store) write(change func(*sql.Tx) error) error {
	work := func(f *file) error {
		return f.transact(func(tx *sql.Tx) error {
			// Asked under SQLite's lock, which a mending takes before it reads anything.
			if namesAreLocked(s.Path) || f.moved() {
				return errMoving
			}
			return change(tx)
		})
	}
	err := s.useSound(work)
	for errors.Is(err, errMoving) {
		_ = s.Close() // opening it again waits for the names
		err = s.useSound(work)
	}
	if err != nil && code(err) != codes.SQLITE_BUSY {
		_ = s.Close() // a file opened read-only, say, stays so until it is opened again
	}
	return err
}

func code(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff // the primary code, without its detail
	}
	return codes.SQLITE_OK
}
