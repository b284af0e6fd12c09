package pipeline

import (
	"context"
	"time"

	"asiai-proxy/internal/engine"
	"asiai-proxy/internal/record"
	"asiai-proxy/probes"
	"asiai-proxy/probes/process"
)

const (
	// How long a batch waits for engines to say what they have loaded.
	maxFactsDelay = 250 * time.Millisecond
	// The processes are scanned no more often than this, unless a model has just been loaded.
	scanInterval = 5 * time.Second
)

// engineFacts adds what an engine's own routes and its processes tell of the model that answered.
type engineFacts struct {
	sampler   *probes.Sampler
	scanned   time.Time
	table     *process.Table
	processes map[*engine.Engine]process.Engine
	// askedContext holds the listed models whose last request set num_ctx.
	askedContext map[engineModel]bool
}

type engineModel struct {
	engine *engine.Engine
	model  string
}

func (ef *engineFacts) fill(ctx context.Context, rec *record.Record, e *engine.Engine) {
	state := e.State()
	model := state.Find(rec.Model)
	loadedSince := rec.Outcome == record.OK && (ef.changesContext(rec, e, model) || model != nil && model.Loaded != nil && !*model.Loaded)
	wentDown := state.Up && (rec.Outcome == record.Unreachable || rec.Outcome == record.Truncated)
	mayListIt := state.Kind.IsKnown() || state.Kind == "" // one that has yet to answer a look may be any
	isNew := rec.Outcome == record.OK && model == nil && mayListIt
	if loadedSince || wentDown || isNew {
		state = e.Refresh(ctx, time.Since(rec.Ended()))
		model = state.Find(rec.Model)
		loadedSince = loadedSince || isNew && model != nil
	}
	if model != nil {
		rec.ModelFormat, rec.ModelQuantization, rec.Runner = model.Format, model.Quantization, model.Runner
	}
	if state.RunsElsewhere(rec.Model) { // as may have turned out only now
		rec.Request.EngineLocal, rec.HWChip, rec.OSVersion, rec.Machine = false, "", "", record.Machine{}
	}
	if !rec.Request.EngineLocal || rec.Outcome == record.Unreachable {
		return
	}
	if model != nil && model.VRAMBytes > 0 {
		rec.VRAMBytes, rec.VRAMSource = new(model.VRAMBytes), record.FromEngine
	}
	if !state.Traits().Simulated {
		ef.process(e, loadedSince && ef.scanned.Before(rec.Ended())).Fill(rec)
	}
}

// changesContext reports whether a request's num_ctx, or its lack of one, may have had the model loaded anew.
func (ef *engineFacts) changesContext(rec *record.Record, e *engine.Engine, model *engine.Model) bool {
	if model == nil {
		return false
	}
	key, asked := engineModel{e, model.ID}, rec.AskedContext()
	wasAsked := ef.askedContext[key]
	if asked == 0 {
		delete(ef.askedContext, key)
		return wasAsked
	}
	ef.askedContext[key] = true
	return asked != model.ContextLength
}

func (ef *engineFacts) process(e *engine.Engine, outdated bool) process.Engine {
	if outdated || time.Since(ef.scanned) > scanInterval {
		ef.table, _ = ef.sampler.Processes() // without them the record has no memory figures; doctor says why
		ef.scanned, ef.processes = time.Now(), map[*engine.Engine]process.Engine{}
	}
	found, known := ef.processes[e]
	if !known && ef.table != nil {
		found = ef.table.Engine(e.State().Kind, e.Address())
		ef.processes[e] = found
	}
	return found
}
