package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	codes "modernc.org/sqlite/lib"
)

// IsDamaged reports whether err says that the file is corrupt, or no database at all.
func IsDamaged(err error) bool {
	_, garbled := errors.AsType[*json.SyntaxError](err)
	return garbled || errors.Is(err, errBadTotals) || code(err) == codes.SQLITE_CORRUPT || code(err) == codes.SQLITE_NOTADB
}

// mend puts a new file, with all that can be read of the damaged one, in its place. The damaged one is
// kept under another name. It does nothing if another process has been quicker.
func (s *Store) mend(damaged fs.FileInfo) error {
	began := time.Now()
	if began.UnixNano() < s.mendFrom.Load() {
		return errors.New("mending it has just failed, and is tried again shortly")
	}
	unlock, err := lockNames(s.Path)
	if err != nil {
		return err
	}
	defer unlock()
	if !isNamed(damaged, s.Path) {
		return nil
	}
	aside := s.Path + ".damaged-" + began.Format("20060102-150405.000")
	saved, err := replaceDamaged(s.Path, aside)
	if err != nil {
		// On a full disk, copying over and over would be most of what the machine does.
		const restPerWork = 10
		s.mendFrom.Store(time.Now().Add(restPerWork * time.Since(began)).UnixNano())
		return fmt.Errorf("mending it: %w", err)
	}
	s.Log.Warn("The database was damaged, and is kept as " + aside + ". " + saved.String())
	return nil
}

// replaceDamaged renames nothing until the new file is complete, so it may be stopped at any point.
func replaceDamaged(path, aside string) (saved salvage, err error) {
	var source *sql.Tx
	// With writable_schema, SQLite reads on in a file that was cut short or whose schema is partly lost.
	old, err := connect(path, "writable_schema(1)")
	if err == nil {
		defer func() { _ = errors.Join(old.writer.Close(), old.db.Close()) }()
		// It takes the write lock, so that no other process adds what the new file would lack.
		source, err = old.writer.BeginTx(context.Background(), nil)
	}
	if err == nil {
		defer source.Rollback() //nolint:errcheck // it has only read
	} else if !IsDamaged(err) {
		return saved, err
	}
	mended := path + ".mending"
	defer remove(mended) //nolint:errcheck // the next attempt removes it too
	if saved, err = buildFrom(source, mended); err != nil {
		return saved, err
	}
	from, to := append(sideFiles(path), path, mended), append(sideFiles(aside), aside, path)
	for i := range from {
		if err := os.Rename(from[i], to[i]); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return saved, err
		}
	}
	return saved, nil
}

// buildFrom makes a database at path. source is nil if nothing can be read.
func buildFrom(source *sql.Tx, path string) (saved salvage, err error) {
	if err := remove(path); err != nil {
		return saved, err
	}
	if _, err := createPrivate(path); err != nil {
		return saved, err
	}
	f, err := connect(path, "journal_mode(MEMORY)") // nobody meets the file unfinished
	if err != nil {
		return saved, err
	}
	if err = f.transact(func(tx *sql.Tx) error { return saved.carryOver(source, tx) }); err == nil {
		err = f.useWAL()
	}
	return saved, errors.Join(err, f.close())
}
