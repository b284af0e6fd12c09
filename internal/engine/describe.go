package engine

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// describe fills in the version and the models, each kind from its own routes.
func (p *probe) describe(s *State) {
	for _, m := range p.models {
		s.Models = append(s.Models, Model{ID: m.ID, Aliases: m.Aliases, ContextLength: cmp.Or(m.Meta.Context, m.MaxModelLen)})
	}
	switch s.Kind {
	case Ollama:
		s.Version, s.Models = p.version("/api/version"), p.ollamaModels()
	case LlamaCpp:
		p.describeLlamaCpp(s)
	case LMStudio:
		if models := p.lmStudioModels(); models != nil {
			s.Models = models
		}
	case VLLMMLX:
		p.describeVLLMMLX(s)
		describeMLX(s)
	case MLXLM, OMLX:
		describeMLX(s)
	case VLLM, Reference:
		s.Version = p.version("/version")
		for i := range s.Models {
			s.Models[i].Loaded = new(true)
		}
	case LlamaSwap:
		p.describeLlamaSwap(s)
	case Exo, Generic:
	}
}

func (p *probe) version(route string) string {
	var answer struct{ Version string }
	p.get(route).Decode(&answer)
	return answer.Version
}

func (p *probe) ollamaModels() []Model {
	type entry struct {
		ContextLength int `json:"context_length"`
		Name          string
		Size          int64
		SizeVRAM      int64     `json:"size_vram"`
		RemoteHost    string    `json:"remote_host"`
		ExpiresAt     time.Time `json:"expires_at"`
		Details       struct {
			Format       string
			Family       string
			Quantization string `json:"quantization_level"`
		}
	}
	var tags, running struct{ Models []entry }
	p.get("/api/tags").Decode(&tags)
	p.get("/api/ps").Decode(&running)
	models := make([]Model, len(tags.Models))
	for i, tag := range tags.Models {
		m := Model{
			ID: tag.Name, Format: tag.Details.Format, Quantization: tag.Details.Quantization, Loaded: new(false),
			Remote: tag.RemoteHost != "", Embedding: strings.Contains(tag.Details.Family, "bert"),
		}
		if at := slices.IndexFunc(running.Models, func(r entry) bool { return r.Name == tag.Name }); at >= 0 {
			r := running.Models[at]
			m.Loaded, m.ContextLength, m.MemoryBytes, m.VRAMBytes, m.Expires = new(true), r.ContextLength, r.Size, r.SizeVRAM, r.ExpiresAt
		}
		models[i] = m
	}
	return models
}

func (p *probe) describeLlamaCpp(s *State) {
	var props struct {
		Role      string
		BuildInfo string `json:"build_info"`
		ModelPath string `json:"model_path"`
		Slots     int    `json:"total_slots"`
		Sleeping  bool   `json:"is_sleeping"`
	}
	p.get("/props").Decode(&props)
	s.Version, s.Router, s.Slots = props.BuildInfo, props.Role == "router", props.Slots
	for i := range s.Models {
		m, file, loaded := &s.Models[i], props.ModelPath, !props.Sleeping
		if status, routed := p.models[i].Status.(map[string]any); routed {
			loaded = status["value"] == "loaded"
			args, _ := status["args"].([]any)
			if at := slices.Index(args, any("--model")); at >= 0 && at+1 < len(args) {
				file, _ = args[at+1].(string)
			}
		}
		m.Format, m.Loaded = "gguf", &loaded
		m.Quantization = strings.ToUpper(cmp.Or(QuantizationIn(path.Base(file)), QuantizationIn(m.ID)))
	}
}

// lmStudioModels returns nil unless one of LM Studio's own lists answers. It answers unknown
// paths with 200 too, but with no list in them.
func (p *probe) lmStudioModels() []Model {
	var current struct {
		Models []struct {
			Key, Type, Format string
			Quantization      struct{ Name string }
			Variants          []string
			Instances         []instance `json:"loaded_instances"`
		}
	}
	models := []Model{}
	if p.get("/api/v1/models").Decode(&current) && current.Models != nil && (len(current.Models) == 0 || current.Models[0].Key != "") {
		for _, entry := range current.Models {
			m := Model{
				ID: entry.Key, Format: entry.Format, Quantization: entry.Quantization.Name,
				Embedding: entry.Type == "embedding", Loaded: new(len(entry.Instances) > 0),
				instances: entry.Instances, otherNames: entry.Variants,
			}
			for _, instance := range entry.Instances {
				length, _ := instance.Config["context_length"].(float64)
				m.Aliases, m.ContextLength = append(m.Aliases, instance.ID), int(length)
			}
			models = append(models, m)
		}
		return models
	}
	var older struct {
		Data []struct {
			ID, Type, State, Quantization string
			Format                        string `json:"compatibility_type"`
		}
	}
	if !p.get("/api/v0/models").Decode(&older) || len(older.Data) == 0 || older.Data[0].Format == "" {
		return nil
	}
	for _, entry := range older.Data {
		models = append(models, Model{
			ID: entry.ID, Format: entry.Format, Quantization: entry.Quantization,
			Embedding: entry.Type == "embeddings", Loaded: new(entry.State == "loaded"),
		})
	}
	return models
}

func (p *probe) describeVLLMMLX(s *State) {
	var (
		api    struct{ Info struct{ Version string } }
		health struct {
			Loaded bool   `json:"model_loaded"`
			Name   string `json:"model_name"`
		}
		status struct {
			Metal struct {
				ActiveGB float64 `json:"active_memory_gb"`
			}
		}
	)
	p.get("/openapi.json").Decode(&api)
	p.get("/health").Decode(&health)
	p.get("/v1/status").Decode(&status)
	s.Version = api.Info.Version
	if m := s.Find(health.Name); m != nil {
		m.Loaded, m.VRAMBytes = &health.Loaded, int64(status.Metal.ActiveGB*1e9)
	}
}

func (p *probe) describeLlamaSwap(s *State) {
	var processes struct {
		Running []struct{ Model, State string }
	}
	s.Version = p.version("/api/version")
	for i, listed := range p.models {
		m, meta := &s.Models[i], listed.Meta.LlamaSwap
		m.Aliases, m.Remote = meta.Aliases, meta.Type == "peer"
		if bare, ofPeer := strings.CutPrefix(m.ID, meta.PeerID+"/"); m.Remote && ofPeer {
			m.otherNames = []string{bare}
		}
	}
	if !p.get("/running").Decode(&processes) {
		return
	}
	for _, process := range processes.Running {
		if s.Find(process.Model) == nil { // it is unlisted
			s.Models = append(s.Models, Model{ID: process.Model})
		}
	}
	for i := range s.Models {
		s.Models[i].Loaded = new(slices.Contains(processes.Running, struct{ Model, State string }{s.Models[i].ID, "ready"}))
	}
}

func describeMLX(s *State) {
	for i := range s.Models {
		s.Models[i].Format, s.Models[i].Quantization = "mlx", QuantizationIn(s.Models[i].ID)
	}
}

var quantizations = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(?:^|[-._:@/])(i?q\d(?:_(?:\d|k|xxs|xs|xl|nl|s|m|l))*|\d-?bit|b?f16|fp(?:8|16|32)|f32|[mn][xv]fp\d)(?:$|[-._/])`)
})

// QuantizationIn returns the quantization that a model's or file's name states, such as Q4_K_M or 4bit.
func QuantizationIn(name string) string {
	if match := quantizations().FindStringSubmatch(name); match != nil {
		return match[1]
	}
	return ""
}
