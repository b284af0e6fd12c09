package private

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func succeed(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func wantFile(t *testing.T, path, want string, mode os.FileMode) {
	t.Helper()
	content, err := os.ReadFile(path)
	info, statErr := os.Stat(path)
	succeed(t, err, statErr)
	if string(content) != want || info.Mode() != mode {
		t.Errorf("%s is %v with %q, want %v with %q", path, info.Mode(), content, mode, want)
	}
}

func TestReplaceKeepsALinkAndMakesTheFilePrivate(t *testing.T) {
	t.Chdir(t.TempDir())
	succeed(t, os.WriteFile("file", []byte("old"), 0o644), os.Symlink("file", "link"), CheckReplace("link"), CheckReplace("new"))
	succeed(t, Replace("link", []byte("new")))
	wantFile(t, "file", "new", 0o600)
	if entries, _ := os.ReadDir("."); len(entries) != 2 || !Same("link", "./file") {
		t.Errorf("the folder holds %v", entries)
	}
	succeed(t, os.Remove("file"), Replace("link", []byte("again")))
	wantFile(t, "file", "again", 0o600)
}

func TestAWriteThatFailsLeavesTheOldFile(t *testing.T) {
	t.Chdir(t.TempDir())
	succeed(t, os.WriteFile("file", []byte("old"), 0o600))
	var usual syscall.Rlimit
	succeed(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	const room = 1 << 20 // as on a disk that is nearly full
	succeed(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: room, Max: usual.Max}))
	err := Replace("file", make([]byte, 2*room))
	succeed(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
	if entries, _ := os.ReadDir("."); err == nil || !strings.HasPrefix(err.Error(), "write file: ") || len(entries) != 1 {
		t.Errorf("got %v, and the folder holds %v", err, entries)
	}
	wantFile(t, "file", "old", 0o600)
}

func TestAPipeIsWrittenTo(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	succeed(t, syscall.Mkfifo(path, 0o600))
	reader, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // so that neither end waits for the other
	succeed(t, err)
	defer reader.Close()
	succeed(t, CheckReplace(path), Replace(path, []byte("new")))
	if content, err := io.ReadAll(reader); string(content) != "new" || err != nil {
		t.Errorf("read %q, %v", content, err)
	}
}

func TestALogFollowsItsName(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	l, err := OpenLog(path)
	succeed(t, err)
	defer l.Close()
	write := func(text string) error {
		_, err := io.WriteString(l, text)
		return err
	}
	succeed(t, write("first"), os.Rename(path, path+".old"))
	if l.EndsMidLine() {
		t.Error("the new file was taken for the old")
	}
	succeed(t, write("second"))
	wantFile(t, path+".old", "first", 0o600)
	wantFile(t, path, "second", 0o600)
	succeed(t, os.RemoveAll(filepath.Dir(path)), write("third"))
	wantFile(t, path, "third", 0o600)
}
