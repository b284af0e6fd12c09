package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"time"

	codes "modernc.org/sqlite/lib"
)

// IsDamaged reports whether err says that the file is corrupt, or no database at all.
func IsDamaged(err error) bool {
	_, garbled := errors.AsType[*json.SyntaxError](err)
	return garbled || errors.Is(err, errBadTotals) || errors.Is(err, errBadSchema) ||
		code(err) == codes.SQLITE_CORRUPT || code(err) == codes.SQLITE_NOTADB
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
	source, release, err := openDamaged(path)
	if IsDamaged(err) {
		grafted := path + ".grafted"
		defer remove(grafted) //nolint:errcheck // the next attempt removes it too
		if err = graftFirstPage(path, grafted); err == nil {
			source, release, err = openDamaged(grafted)
		}
	}
	if err != nil {
		return saved, err
	}
	defer release()
	mended := path + ".mending"
	defer remove(mended) //nolint:errcheck // the next attempt removes it too
	if err := build(mended, func(tx *sql.Tx) error { return saved.carryOver(source, tx) }); err != nil {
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

// openDamaged takes the write lock, which waits for any write that began before the names were locked.
// It fails for damage only if that is in the first page, which holds the header and the schema.
func openDamaged(path string) (source *sql.Tx, release func(), err error) {
	// With writable_schema, SQLite reads on in a file that was cut short. What is changed must stay in memory.
	f, err := connect(path, "writable_schema(1)", "cache_spill(0)")
	if err != nil {
		return nil, nil, err
	}
	release = func() {
		if source != nil {
			_ = source.Rollback()
		}
		_ = errors.Join(f.writer.Close(), f.db.Close())
	}
	if source, err = f.writer.BeginTx(context.Background(), nil); err == nil {
		err = checkSchema(source)
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	return source, release, nil
}

var errBadSchema = errors.New("its schema is damaged")

func checkSchema(tx *sql.Tx) error {
	version, err := versionOf(tx)
	var declared, understood int
	if err == nil {
		err = tx.QueryRow(`SELECT (SELECT count(*) FROM sqlite_schema WHERE type = 'table'),
			(SELECT count(*) FROM pragma_table_list WHERE schema = 'main' AND name != 'sqlite_schema')`).Scan(&declared, &understood)
	}
	if err == nil && (version == 0 || declared == 0 || declared != understood) {
		return errBadSchema
	}
	return err
}

// graftFirstPage copies a database under the first page of an empty one, whose tables begin on the same pages.
func graftFirstPage(path, grafted string) error {
	if err := build(grafted, func(tx *sql.Tx) error { return migrateTo(tx, len(scripts())) }); err != nil {
		return err
	}
	damaged, err := os.Open(path)
	if err != nil {
		return err
	}
	defer damaged.Close()
	out, err := os.OpenFile(grafted, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, copyErr := io.Copy(io.NewOffsetWriter(out, pageSize), io.NewSectionReader(damaged, pageSize, math.MaxInt64))
	_, countErr := out.WriteAt(make([]byte, 4), pageCountAt) // with none, SQLite goes by the file's size
	return errors.Join(copyErr, countErr, out.Close())
}

// build makes a database at path, and fills it.
func build(path string, fill func(*sql.Tx) error) error {
	if err := remove(path); err != nil {
		return err
	}
	if _, err := createPrivate(path); err != nil {
		return err
	}
	f, err := connect(path, "journal_mode(MEMORY)") // nobody meets the file unfinished
	if err != nil {
		return err
	}
	if err = f.transact(fill); err == nil {
		err = f.useWAL()
	}
	return errors.Join(err, f.close())
}
