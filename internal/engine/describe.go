package engine

import (
	"cmp"
	"regexp"
	"sync"
)

// describe fills in the version and the models, each kind from its own routes.
func (p *probe) describe(s *State) {
	for _, m := range p.models {
		s.Models = append(s.Models, Model{ID: m.ID, Aliases: m.Aliases, ContextLength: cmp.Or(m.Meta.Context, m.MaxModelLen)})
	}
	if describe := s.Traits().describe; describe != nil {
		describe(p, s)
	}
}

func describeVLLM(p *probe, s *State) {
	s.Version = p.version("/version")
	for i := range s.Models {
		s.Models[i].Loaded = new(true)
	}
}

func (p *probe) version(route string) string {
	var answer struct{ Version string }
	p.get(route).Decode(&answer)
	return answer.Version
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
