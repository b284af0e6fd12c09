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

// describeVLLMMLX gives no version: the one in its /openapi.json has stayed the same over releases.
func describeVLLMMLX(p *probe, s *State) {
	var (
		health struct {
			Loaded bool   `json:"model_loaded"`
			Name   string `json:"model_name"`
		}
		status struct {
			Metal struct {
				ActiveGB float64 `json:"active_memory_gb"`
			}
			Manager struct {
				Models []struct {
					ID     string
					Loaded bool
				}
			} `json:"model_manager"`
		}
	)
	p.get("/health").Decode(&health)
	p.get("/v1/status").Decode(&status)
	describeMLX(p, s)
	for i, listed := range p.models {
		s.Models[i].Embedding = listed.OwnedBy == "vllm-mlx-embedding" || listed.OwnedBy == "vllm-mlx-reranker"
	}
	if m := s.Find(health.Name); m != nil {
		m.Loaded, m.VRAMBytes = &health.Loaded, int64(status.Metal.ActiveGB*1e9)
	}
	for _, managed := range status.Manager.Models {
		if m := s.Find(managed.ID); m != nil {
			m.Loaded = &managed.Loaded
		}
	}
}
