package recording

import (
	"encoding/json"
	"errors"
	"log/slog"
	"slices"

	"asiai-proxy/internal/logging"
	"asiai-proxy/internal/private"
	"asiai-proxy/internal/record"
)

// A Recorder appends requests, with their prompts, to a file that Read reads. It never sees
// a header or a query, which is where keys travel.
type Recorder struct {
	file   *private.Log
	sparse *logging.Sparse
}

// NewRecorder opens a file for appending, and makes it private to the user.
func NewRecorder(path string, log *slog.Logger) (*Recorder, error) {
	file, err := private.OpenLog(path)
	if err != nil {
		return nil, err
	}
	return &Recorder{file, logging.NewSparse(log)}, nil
}

// Close closes the file, once the pipeline is closed.
func (r *Recorder) Close() error { return r.file.Close() }

// Write appends one request.
func (r *Recorder) Write(rec *record.Record, body []byte) error {
	line, unfit := lineOf(rec, body)
	if unfit != nil {
		if rec.Outcome == record.OK && !errors.Is(unfit, errNoPrompt) {
			r.sparse.Warn("unfit", "A request that the engine answered is missing from the recording: its body is not JSON that `replay` could send.")
		}
		return nil
	}
	if r.file.EndsMidLine() {
		line = slices.Concat([]byte("\n"+tornMark+"\n"), line)
	}
	_, err := r.file.Write(line)
	return err
}

// lineOf refuses what replay would, or one bad request would spoil the file.
func lineOf(rec *record.Record, body []byte) ([]byte, error) {
	line := Line{
		Time: rec.Time, Path: rec.Request.Route, Client: rec.Client, Engine: rec.Engine, Model: rec.Model, Outcome: rec.Outcome,
		PromptTokens: record.Or(rec.PromptTokens, 0), CompletionTokens: record.Or(rec.CompletionTokens, 0),
		TTFTClientMs: rec.TTFTClientMs, DurationMs: rec.DurationMs,
	}
	if err := json.Unmarshal(body, &line.Body); err != nil {
		return nil, err
	}
	line.Body.DropSecrets()
	encoded, err := json.Marshal(line)
	if err == nil {
		err = new(Request).readLine(encoded)
	}
	return append(encoded, '\n'), err
}
