// Package dylib binds Go function variables to a shared library's symbols, without cgo.
package dylib

import (
	"bytes"
	"fmt"
	"runtime"

	"github.com/ebitengine/purego"
)

// Symbols maps a C function's name to a pointer to the Go variable that will call it.
// Signatures are not checked: a C int must be declared as int32.
type Symbols map[string]any

// Bind loads the library and binds all of the symbols, or names one that is missing.
// The library is never unloaded, since unloading Apple's frameworks crashes.
func Bind(path string, symbols Symbols) error {
	// The loader keeps its error for the thread that called it, and only until that thread's next call.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	library, err := purego.Dlopen(path, purego.RTLD_LAZY|purego.RTLD_LOCAL)
	if err != nil {
		return fmt.Errorf("cannot load %w", err)
	}
	for name, function := range symbols {
		address, err := purego.Dlsym(library, name)
		if err != nil {
			return fmt.Errorf("%s has no function %s", path, name)
		}
		purego.RegisterFunc(function, address)
	}
	return nil
}

// Text returns the C string that a buffer holds.
func Text(buffer []byte) string {
	text, _, _ := bytes.Cut(buffer, []byte{0})
	return string(text)
}
