package engine

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"

	"asiai-proxy/internal/text"
)

// errSelf is the finding when an upstream leads back to this process.
var errSelf = errors.New("the proxy is pointed at itself; give the engine's own address")

// A probe is one look at an engine. It asks only with GET, and never a route that changes state.
type probe struct {
	ctx     context.Context //nolint:containedctx // a probe lives for one call
	engine  *Engine
	list    *Answer // to /v1/models, which every engine has
	models  []listedModel
	answers map[string]*Answer
	err     error // the first request that got no answer

	answered atomic.Bool // the list has come
}

// listedModel is an entry of /v1/models, with the additions that some engines make.
type listedModel struct {
	ID          string   `json:"id"`
	OwnedBy     string   `json:"owned_by"`
	Aliases     []string `json:"aliases"`
	MaxModelLen int      `json:"max_model_len"`
	Meta        struct {
		Context   int `json:"n_ctx"`
		LlamaSwap struct {
			Type, PeerID     string
			Aliases, Targets []string
		}
	} `json:"meta"`
	Status any `json:"status"`
}

func (p *probe) get(path string) *Answer {
	if answer := p.answers[path]; answer != nil {
		return answer
	}
	answer, err := p.engine.Ask(p.ctx, http.MethodGet, path, nil, nil, true)
	if err != nil {
		answer = (&Answer{})
		if p.err == nil {
			p.err = err
		}
	}
	p.answers[path] = answer
	return answer
}

// examine returns a state with no Kind where a server answers that is no engine.
func (p *probe) examine(before *State) (*State, error) {
	e := p.engine
	p.list = p.get("/v1/models")
	if p.err != nil {
		return nil, p.err
	}
	p.answered.Store(true)
	if p.list.Status == http.StatusLoopDetected {
		return nil, errSelf
	}
	var list struct {
		Data []listedModel `json:"data"`
	}
	p.list.Decode(&list)
	p.models = list.Data

	// Ports collide, so only the shape of the answers tells. That takes several requests, which
	// are not repeated while the same server stays up.
	s := &State{Up: true, Kind: before.Kind, signature: p.signature(), tunneled: before.tunneled, answers: p.answers}
	isNew := !before.Up || s.signature != before.signature
	if isNew {
		s.Kind, s.tunneled = p.identify(), false
	}
	if (isNew || before.tunnelUnknown) && (s.Kind != "" || !e.detected) {
		tunneled, err := e.registry.isTunneled(e)
		s.tunneled, s.tunnelUnknown = tunneled, err != nil
	}
	if s.Kind == "" && !e.detected {
		s.Kind = Generic
	}
	p.describe(s)
	if p.err != nil && s.Kind != Generic {
		return nil, p.err
	} else if p.err != nil {
		s.signature = "" // the answer that would have told may be the one that is missing
	}
	if p.list.wantsKey() {
		s.Problem = "it lists its models only to a key; give one with --upstream-key"
	}
	s.Version = text.Name(s.Version)
	for i := range s.Models {
		m := &s.Models[i]
		m.ID, m.Format, m.Quantization = text.Name(ModelName(m.ID)), text.Name(m.Format), text.Name(m.Quantization)
	}
	return s, nil
}

func (p *probe) owner() string {
	if len(p.models) == 0 {
		return ""
	}
	return p.models[0].OwnedBy
}

func (p *probe) signature() string {
	return strings.Join([]string{
		http.StatusText(p.list.Status), p.owner(), p.list.Header.Get("Server"), p.list.Header.Get("X-Powered-By"),
	}, "\n")
}

func (p *probe) identify() Kind {
	if kind := KindWith(func(t *Traits) bool { return t.owner != "" && t.owner == p.owner() }); kind != "" {
		return kind
	}
	var health struct {
		Status      string          `json:"status"`
		ModelLoaded *bool           `json:"model_loaded"`
		EnginePool  json.RawMessage `json:"engine_pool"`
	}
	needsKey := p.list.Status == http.StatusUnauthorized
	switch {
	case p.list.Header.Get("Server") == "llama.cpp":
		return LlamaCpp
	case strings.Contains(p.list.Header.Get("WWW-Authenticate"), `"llama-swap"`):
		return LlamaSwap
	case string(p.get("/").Body) == "Ollama is running":
		return Ollama
	case p.lmStudioModels() != nil, needsKey && p.list.Header.Get("X-Powered-By") == "Express" && p.engine.port == 1234:
		return LMStudio
	case json.Unmarshal(p.get("/health").Body, &health) == nil && health.EnginePool != nil: // with 503 while it loads
		return OMLX
	case health.Status == "healthy" && health.ModelLoaded != nil:
		return VLLMMLX
	case needsKey && p.list.Header.Get("Server") == "uvicorn" && p.get("/health").Status == http.StatusOK && p.version("/version") != "":
		return VLLM
	case health.Status == "ok" && p.list.HTTP10 && p.owner() == "":
		return MLXLM
	case p.models != nil:
		return Generic
	}
	return ""
}
