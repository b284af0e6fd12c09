package session

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/samber/lo"
	"go.opentelemetry.io/otel/propagation"

	"asiai-proxy/bench/result"
	"asiai-proxy/bench/warning"
	"asiai-proxy/bench/workload"
	"asiai-proxy/internal/dialect"
	"asiai-proxy/internal/record"
	"asiai-proxy/probes"
	"asiai-proxy/proxy"
)

const (
	// A prompt this many times as long as the chat template reads at much the same rate whether or not that was cached.
	dwarfsTemplate = 10
	// A long prompt is read in silence, so each so many tokens of context get another --timeout.
	tokensPerTimeout = 32 * result.Kilo
	// How long a record may take beyond the sensors' readings.
	recordPatience = 10 * time.Second
)

// A client sends requests through this process's relay, and picks their records out of the pipeline.
type client struct {
	relay     string // its base URL
	key       string // keeps the machine's other users from the relay, and so from the engines' keys
	transport *http.Transport
	waiting   sync.Map // a request's tag to its *Receipt
}

// A Receipt stands for a request that has ended. Its record follows once the sensors have reported.
type Receipt struct {
	Status int
	Err    error // why the client did not read the reply to its end

	coldFrom int
	whyLeft  func() error
	arrival  chan *record.Record
}

func (c *client) receiptOf(rec *record.Record) *Receipt {
	found, _ := c.waiting.Load(rec.Request.Tag)
	r, _ := found.(*Receipt)
	return r
}

// Sent implements pipeline.Sender.
func (c *client) Sent(rec *record.Record) {
	rec.Kind, rec.Request.MayLoad = record.Bench, false // the model has been warmed up
	if r := c.receiptOf(rec); r != nil {
		rec.Request.ColdFrom = r.coldFrom
	}
}

// Ended implements pipeline.Sender. The relay sees that a client left, but not why.
func (c *client) Ended(rec *record.Record) {
	if r := c.receiptOf(rec); r != nil && warning.CauseOf(r.whyLeft()) == warning.Silence {
		rec.Error = r.whyLeft().Error()
	}
}

// collect is the client's sink.
func (c *client) collect(records []*record.Record) error {
	for _, rec := range records {
		if r := c.receiptOf(rec); r != nil {
			c.waiting.Delete(rec.Request.Tag)
			r.arrival <- rec
		}
	}
	return nil
}

// Send makes one request in a context of that length, with any further headers, and reads its reply.
func (s *Session) Send(ctx context.Context, to *Contender, what workload.Request, contextLength int, header http.Header) *Receipt {
	ctx, heard, release := untilSilence(ctx, s.Timeout*time.Duration(1+contextLength/tokensPerTimeout))
	defer release()
	tag, r := rand.Text(), &Receipt{whyLeft: func() error { return context.Cause(ctx) }, arrival: make(chan *record.Record, 1)}
	if what.Cold {
		r.coldFrom = dwarfsTemplate * to.warmUpPrompt
	}
	s.waiting.Store(tag, r)
	header = lo.Assign(header, http.Header{proxy.TagHeader: {tag}, proxy.ClientHeader: {"asiai-bench"}})
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(header))
	var each func(dialect.Chunk)
	if what.Reply != nil {
		each = func(c dialect.Chunk) { what.Reply.WriteString(c.Text) }
	}
	r.Status, r.Err = s.post(ctx, s.relay+proxy.PinPrefix+to.Found.Name, s.key, header, what.Call, heard, each)
	return r
}

// SendDirectly goes past the relay, as any client of the engine would, and so leaves no record.
func (s *Session) SendDirectly(ctx context.Context, to *Contender, call dialect.Call, each func(dialect.Chunk)) (status int, err error) {
	ctx, heard, release := untilSilence(ctx, s.Timeout)
	defer release()
	return s.post(ctx, to.Server.URL.String(), to.Server.Key(), http.Header{"Via": {s.Stack.Registry.Via()}}, call, heard, each)
}

// Ask makes a request that is no run, and returns its record.
func (s *Session) Ask(ctx context.Context, c *Contender, call dialect.Call, header http.Header) (record.Record, error) {
	sent := s.Send(ctx, c, workload.Request{Call: call}, 0, header)
	if ctx.Err() != nil {
		return record.Record{}, ctx.Err()
	}
	rec, cause := sent.Record()
	if rec.Outcome != record.OK {
		return rec, cause.Errorf("%s", result.Problem(&rec))
	}
	return rec, nil
}

// Record waits for the request's record, and returns it with the cause of any failure. A request that the
// relay refused has none, and gets one that says so.
func (r *Receipt) Record() (record.Record, warning.Cause) {
	select {
	case rec := <-r.arrival:
		if rec.Request.ContextExceeded {
			return *rec, warning.SmallContext
		}
		return *rec, warning.CauseOf(r.Err)
	case <-time.After(probes.FullPatience + recordPatience):
		problem := cmp.Or(r.Err, errors.New("the relay refused it: "+http.StatusText(r.Status)))
		return record.Record{
			Time: time.Now(), Kind: record.Bench, MetricsVersion: record.MetricsVersion,
			Outcome: record.Unreachable, Status: r.Status, Error: problem.Error(),
		}, warning.CauseOf(r.Err)
	}
}
