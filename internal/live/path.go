package live

import (
	"os"
	"path/filepath"
)

// maxPath is what macOS allows a socket's whole path; Linux allows 107 bytes.
const maxPath = 103

// byShortPath calls use with a name for path that fits a socket's address. A long one
// goes through a link to its folder, which lasts only for the call.
func byShortPath[T any](path string, use func(short string) (T, error)) (result T, err error) {
	if len(path) <= maxPath {
		return use(path)
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return result, err
	}
	holder, err := os.MkdirTemp("/tmp", "asiai") // TMPDIR may be too long itself
	if err != nil {
		return result, err
	}
	defer os.RemoveAll(holder)
	link := filepath.Join(holder, folder)
	if err := os.Symlink(dir, link); err != nil {
		return result, err
	}
	return use(filepath.Join(link, filepath.Base(path)))
}
