package bench

import (
	"bytes"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/logging"
	"asiai-proxy/internal/pipeline"
	"asiai-proxy/internal/private"
	"asiai-proxy/internal/record"
)

// maxHeld bounds the bodies that wait for their requests to end.
const maxHeld = 256 << 20

// A Recorder appends requests, with their prompts, to a file that `replay` reads. It never sees
// a header or a query, which is where keys travel.
type Recorder struct {
	file   *private.Log
	sparse *logging.Sparse

	mu     sync.Mutex
	bodies map[*record.Record]heldBody
	held   int
}

type heldBody struct {
	bytes []byte
	since time.Time
}

// NewRecorder opens a file for appending, and makes it private to the user.
func NewRecorder(path string, log *slog.Logger) (*Recorder, error) {
	file, err := private.OpenLog(path)
	if err != nil {
		return nil, err
	}
	return &Recorder{file: file, sparse: logging.NewSparse(log), bodies: map[*record.Record]heldBody{}}, nil
}

// Close closes the file, once the pipeline is closed.
func (r *Recorder) Close() error { return r.file.Close() }

// Sink returns the recorder's place in a pipeline.
func (r *Recorder) Sink() pipeline.Sink {
	return pipeline.Sink{Name: "recording", Tap: r.hold, Write: r.write}
}

func (r *Recorder) hold(rec *record.Record, body []byte) {
	if rec.Request.Operation == dialect.OpEmbeddings {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.held+len(body) > maxHeld {
		// A record that an overloaded pipeline dropped never comes for its body.
		maps.DeleteFunc(r.bodies, func(_ *record.Record, old heldBody) bool {
			stale := time.Since(old.since) > time.Hour
			if stale {
				r.held -= len(old.bytes)
			}
			return stale
		})
	}
	if r.held+len(body) > maxHeld {
		r.sparse.Warn("full", "A request is missing from the recording: those under way already hold 256 MiB. Traffic is not affected.")
		return
	}
	r.bodies[rec], r.held = heldBody{bytes.Clone(body), time.Now()}, r.held+len(body)
}

func (r *Recorder) take(rec *record.Record) (body []byte, isHeld bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	held, isHeld := r.bodies[rec]
	delete(r.bodies, rec)
	r.held -= len(held.bytes)
	return held.bytes, isHeld
}

func (r *Recorder) write(records []*record.Record) (err error) {
	for _, rec := range records {
		body, isHeld := r.take(rec)
		if !isHeld || err != nil {
			continue
		}
		line, unfit := lineOf(rec, body)
		switch {
		case unfit == nil && r.file.EndsMidLine():
			_, err = r.file.Write(slices.Concat([]byte("\n"+tornMark+"\n"), line))
		case unfit == nil:
			_, err = r.file.Write(line)
		case rec.Outcome == record.OK && !errors.Is(unfit, errNoPrompt):
			r.sparse.Warn("unfit", "A request that the engine answered is missing from the recording: its body is not JSON that `replay` could send.")
		}
	}
	return err
}

// lineOf refuses what replay would, or one bad request would spoil the file.
func lineOf(rec *record.Record, body []byte) ([]byte, error) {
	line := recordedLine{
		Time: rec.Time, Path: rec.Request.Route, Client: rec.Client, Engine: rec.Engine, Model: rec.Model, Outcome: rec.Outcome,
		PromptTokens: record.Or(rec.PromptTokens, 0), CompletionTokens: record.Or(rec.CompletionTokens, 0),
		TTFTClientMs: rec.TTFTClientMs, DurationMs: rec.DurationMs,
	}
	if err := json.Unmarshal(body, &line.Body); err != nil {
		return nil, err
	}
	line.Body.dropSecrets()
	encoded, err := json.Marshal(line)
	if err == nil {
		_, err = parseRequest(encoded)
	}
	return append(encoded, '\n'), err
}

// dropSecrets removes the members in which some clients put keys, and the MCP servers, which hold
// their own keys and which a replay must not make an engine call.
func (o rawObject) dropSecrets() {
	maps.DeleteFunc(o, func(key string, _ json.RawMessage) bool {
		plain := strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(key))
		return strings.HasSuffix(plain, "apikey") || slices.Contains([]string{"authorization", "headers", "extraheaders", "mcpservers", "integrations"}, plain)
	})
	var tools []json.RawMessage
	if json.Unmarshal(o["tools"], &tools) == nil && len(tools) > 0 {
		o["tools"], _ = json.Marshal(keep(tools, func(tool json.RawMessage) bool { // they were just decoded
			var kind struct{ Type string }
			return json.Unmarshal(tool, &kind) != nil || kind.Type != "mcp"
		}))
	}
}
