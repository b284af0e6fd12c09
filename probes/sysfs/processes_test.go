package sysfs

import (
	"fmt"
	"testing"

	"asiai-proxy/probes/process"
)

func FuzzStatTakesAnyName(f *testing.F) {
	f.Add("LM Studio", 7)
	f.Add(") S 99 (", 1)
	f.Fuzz(func(t *testing.T, name string, parent int) {
		parseStat(name) // as a whole line, it must not panic
		for state, ended := range map[string]bool{"S": false, "Z": true} {
			s, ok := parseStat(fmt.Sprintf("12 (%s) %s %d 12 5 0 -1 0 9 9 9 9 1 2 30 40 20 0", name, state, parent))
			if !ok || s != (stat{process.Process{Parent: parent, Name: name, Ended: ended}, 5, process.CPUTime{Own: 3 * tick, Collected: 70 * tick}}) {
				t.Errorf("got %+v, %v", s, ok)
			}
		}
	})
}
