package bench

import (
	"bytes"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/logging"
	"asiai-proxy/internal/pipeline"
	"asiai-proxy/internal/record"
)

// maxHeld bounds the bodies that wait for their requests to end.
const maxHeld = 256 << 20

// A Recorder appends requests, with their prompts, to a file that `replay` reads. It never sees
// a header or a query, which is where keys travel.
type Recorder struct {
	file   *os.File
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
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() {
		err = file.Chmod(0o600)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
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

func (r *Recorder) take(rec *record.Record) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	body := r.bodies[rec].bytes
	delete(r.bodies, rec)
	r.held -= len(body)
	return body
}

func (r *Recorder) write(records []*record.Record) (err error) {
	for _, rec := range records {
		line := recordedLine{
			Time: rec.Time, Path: rec.Request.Route, Client: rec.Client, Engine: rec.Engine, Model: rec.Model, Outcome: rec.Outcome,
			PromptTokens: record.Or(rec.PromptTokens, 0), CompletionTokens: record.Or(rec.CompletionTokens, 0),
			TTFTClientMs: rec.TTFTClientMs, DurationMs: rec.DurationMs,
		}
		if json.Unmarshal(r.take(rec), &line.Body) != nil || err != nil {
			continue
		}
		line.Body.dropSecrets()
		// What replay would refuse must not get into the file, or one bad request would spoil it.
		if encoded, invalid := json.Marshal(line); invalid == nil {
			if _, invalid = parseRequest(encoded); invalid == nil {
				_, err = r.file.Write(slices.Concat(r.mending(), encoded, []byte("\n")))
			}
		}
	}
	return err
}

// mending returns what must come first if the file ends in the middle of a line.
func (r *Recorder) mending() []byte {
	last := []byte{'\n'}
	if info, err := r.file.Stat(); err == nil && info.Size() > 0 {
		_, _ = r.file.ReadAt(last, info.Size()-1) // a pipe has no end to mend
	}
	if last[0] == '\n' {
		return nil
	}
	return []byte("\n" + tornMark + "\n")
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
