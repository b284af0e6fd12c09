package engine

import (
	"maps"
	"slices"
)

// describeExo keeps the models that run. Its list is a catalogue, and it loads none of those on demand.
func describeExo(p *probe, s *State) {
	var (
		node      string
		instances map[string]map[string]struct { // by id, and then under the name of their class
			ShardAssignments struct {
				ModelID      string
				NodeToRunner map[string]string
			}
		}
	)
	if !p.get("/state/instances").Decode(&instances) {
		return
	}
	p.get("/node_id").Decode(&node)
	s.Models = nil
	for _, id := range slices.Sorted(maps.Keys(instances)) {
		for _, instance := range instances[id] {
			shards := instance.ShardAssignments
			if s.Find(shards.ModelID) == nil {
				s.Models = append(s.Models, Model{ID: shards.ModelID, Loaded: new(true)})
			}
			m := s.Find(shards.ModelID)
			m.Remote = m.Remote || len(shards.NodeToRunner) != 1 || shards.NodeToRunner[node] == ""
		}
	}
	describeMLX(p, s)
}
