package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"asiai-proxy/internal/private"

	"github.com/spf13/pflag"
)

// exports is the --export flag.
type exports struct {
	paths   []string
	inputs  []string // the command's own
	formats map[string]func(io.Writer, result) error
}

func (e *exports) register(flags *pflag.FlagSet, hasRuns bool) {
	e.formats = exportFormats(hasRuns)
	flags.StringArrayVar(&e.paths, "export", nil, "also write to this `file`, which ends in one of "+e.extensions()+"; repeatable")
}

func (e exports) extensions() string {
	return strings.Join(slices.Sorted(maps.Keys(e.formats)), ", ")
}

func (e exports) writer(path string) func(io.Writer, result) error {
	return e.formats[strings.ToLower(filepath.Ext(path))]
}

// check tries each path before the measuring, and leaves it as it was. None may be one of the inputs.
func (e exports) check(a *app) error {
	for _, path := range e.paths {
		if e.writer(path) == nil {
			return fmt.Errorf("--export %s: the name must end in one of %s", path, e.extensions())
		}
		if err := cmp.Or(a.spare(e.inputs, path), private.CheckReplace(path)); err != nil {
			return fmt.Errorf("--export: %w", err)
		}
	}
	return nil
}

func (e exports) write(r result) (failures error) {
	for _, path := range e.paths {
		var content bytes.Buffer
		err := e.writer(path)(&content, r)
		if err == nil {
			err = private.Replace(path, content.Bytes())
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("--export: %w", err))
		}
	}
	return failures
}
