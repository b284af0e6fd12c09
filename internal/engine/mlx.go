package engine

import "strings"

func describeMLX(_ *probe, s *State) {
	for i := range s.Models {
		s.Models[i].Format, s.Models[i].Quantization = "mlx", QuantizationIn(s.Models[i].ID)
	}
}

func mlxTakes(_ *State, name string) bool { return name == "default_model" }

func mlxVersion(fingerprint string) string {
	version, _, _ := strings.Cut(fingerprint, "-")
	return version
}

func describeVLLMMLX(p *probe, s *State) {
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
	describeMLX(p, s)
	s.Version = api.Info.Version
	if m := s.Find(health.Name); m != nil {
		m.Loaded, m.VRAMBytes = &health.Loaded, int64(status.Metal.ActiveGB*1e9)
	}
}
