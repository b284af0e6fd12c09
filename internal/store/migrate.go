package store

import (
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

type queryer interface {
	QueryRow(query string, args ...any) *sql.Row
}

// pending returns the migrations that the database has not been through, and its version.
func pending(db queryer) (files []string, version int, err error) {
	if files, err = fs.Glob(migrations, "migrations/*.sql"); err != nil {
		return nil, 0, err
	}
	if err := db.QueryRow("PRAGMA user_version").Scan(&version); err != nil {
		return nil, 0, err
	}
	if version > len(files) || version < 0 {
		return nil, 0, fmt.Errorf("%w (its format is %d, and this version knows up to %d)", ErrNewer, version, len(files))
	}
	return files[version:], version, nil
}

func migrate(db *sql.DB) error {
	if files, _, err := pending(db); err != nil || len(files) == 0 {
		return err
	}
	if _, err := db.Exec("PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	return transact(db, func(tx *sql.Tx) error {
		// Asked again under the lock, since another process may have been migrating too.
		files, version, err := pending(tx)
		if err != nil {
			return err
		}
		for _, file := range files {
			script, err := migrations.ReadFile(file)
			if err != nil {
				return err
			}
			if _, err := tx.Exec(string(script)); err != nil {
				return fmt.Errorf("%s: %w", file, err)
			}
		}
		_, err = tx.Exec(fmt.Sprintf("PRAGMA user_version = %d", version+len(files)))
		return err
	})
}
