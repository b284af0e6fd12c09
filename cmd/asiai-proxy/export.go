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

	"github.com/spf13/pflag"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/wording"
	"asiai-proxy/internal/private"
	"asiai-proxy/internal/report"
	"asiai-proxy/internal/web"
)

// An outcome is anything that is printed and exported: a benchmark, a comparison or a validation.
type outcome struct {
	data any
	report.Document
}

// exportFormats lists the writers by file extension. CSV holds runs, which only a benchmark has.
func exportFormats(hasRuns bool) map[string]func(io.Writer, outcome) error {
	formats := map[string]func(io.Writer, outcome) error{
		".json": func(w io.Writer, o outcome) error { return report.WriteJSON(w, o.data) },
		".md":   func(w io.Writer, o outcome) error { return report.WriteMarkdown(w, o.Document) },
		".html": func(w io.Writer, o outcome) error { return web.WriteReport(w, o.Document) },
	}
	if hasRuns {
		formats[".csv"] = func(w io.Writer, o outcome) error { return wording.WriteCSV(w, o.data.(*result.Report)) }
	}
	return formats
}

// exports is the --export flag.
type exports struct {
	paths   []string
	inputs  []string // the command's own
	formats map[string]func(io.Writer, outcome) error
}

func (e *exports) register(flags *pflag.FlagSet, hasRuns bool) {
	e.formats = exportFormats(hasRuns)
	flags.StringArrayVar(&e.paths, "export", nil, "also write to this `file`, which ends in one of "+e.extensions()+"; repeatable")
}

func (e exports) extensions() string {
	return strings.Join(slices.Sorted(maps.Keys(e.formats)), ", ")
}

func (e exports) writer(path string) func(io.Writer, outcome) error {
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

func (e exports) write(o outcome) (failures error) {
	for _, path := range e.paths {
		var content bytes.Buffer
		err := e.writer(path)(&content, o)
		if err == nil {
			err = private.Replace(path, content.Bytes())
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("--export: %w", err))
		}
	}
	return failures
}

// present exports first, so that a closed pipe cannot cost the files. Its text leaves out the
// warnings that have been shown.
func (a *app) present(o outcome, e exports, shown ...string) error {
	exportErr := e.write(o)
	o.Warnings = slices.DeleteFunc(o.Warnings, func(w report.Notice) bool { return slices.Contains(shown, w.Message) })
	return cmp.Or(exportErr, a.print(o.data, func() string { return o.Text(a.out) }))
}
