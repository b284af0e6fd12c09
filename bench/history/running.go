package history

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"asiai-proxy/bench/result"
	"asiai-proxy/internal/store"
)

// A benchmark holds a lock on a file of its own while it runs. The system lets go of that however the process ends.

func lockPath(db *store.Store, r *result.Report) string {
	return filepath.Join(filepath.Dir(db.Path), "running", strconv.FormatInt(r.Time.UnixNano(), 10))
}

// markRunning returns nil if it fails, which costs only the word "running". It removes the files that killed benchmarks have left.
func markRunning(db *store.Store, r *result.Report) *os.File {
	path := lockPath(db, r)
	_ = os.Mkdir(filepath.Dir(path), 0o700) // it may exist
	others, _ := os.ReadDir(filepath.Dir(path))
	for _, other := range others {
		// A new file may be about to be locked.
		left := filepath.Join(filepath.Dir(path), other.Name())
		if info, err := other.Info(); err == nil && time.Since(info.ModTime()) > time.Minute && !isLocked(left) {
			os.Remove(left)
		}
	}
	file, err := os.Create(path)
	if err != nil {
		return nil
	}
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_EX)
	return file
}

func isLocked(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}
