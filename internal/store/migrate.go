package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
)

// A database's user_version is the number of these files that it has been through, in name order.
// A released file is never edited: a change is a new file.
//
//go:embed migrations/*.sql
var migrations embed.FS

// ErrNewer is returned for a database that a later release has migrated.
var ErrNewer = errors.New("the database is from a newer version of asiai-proxy and was left untouched; upgrade, or choose another --data-dir")

// scripts returns the migrations in order.
func scripts() []string {
	names, _ := fs.Glob(migrations, "migrations/*.sql") // the pattern is valid
	return names
}

type queryer interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

func versionOf(db queryer) (version int, err error) {
	if err := db.QueryRowContext(context.Background(), "PRAGMA user_version").Scan(&version); err != nil {
		return 0, err
	}
	if known := len(scripts()); version > known || version < 0 {
		return 0, fmt.Errorf("%w (its format is %d, and this version knows up to %d)", ErrNewer, version, known)
	}
	return version, nil
}

func (f *file) migrate() error {
	if version, err := versionOf(f.writer); err != nil || version == len(scripts()) {
		return err
	}
	if err := f.useWAL(); err != nil {
		return err
	}
	return f.transact(func(tx *sql.Tx) error { return migrateTo(tx, len(scripts())) })
}

// useWAL lets readers and a writer work at once. The file remembers it.
func (f *file) useWAL() error {
	_, err := f.writer.ExecContext(context.Background(), "PRAGMA journal_mode = WAL")
	return err
}

func migrateTo(tx *sql.Tx, wanted int) error {
	version, err := versionOf(tx)
	if err != nil {
		return err
	}
	for _, name := range scripts()[version:wanted] {
		script, err := migrations.ReadFile(name)
		if err != nil {
			return err
		}
		if _, err := tx.Exec(string(script)); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	_, err = tx.Exec(fmt.Sprintf("PRAGMA user_version = %d", wanted))
	return err
}
