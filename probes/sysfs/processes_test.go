package sysfs

import (
	"fmt"
	"testing"
)

func FuzzStatTakesAnyName(f *testing.F) {
	f.Add("LM Studio", 7)
	f.Add(") S 99 (", 1)
	f.Fuzz(func(t *testing.T, name string, parent int) {
		parseStat(name) // as a whole line, it must not panic
		gotName, gotParent, ok := parseStat(fmt.Sprintf("12 (%s) S %d 12 0", name, parent))
		if !ok || gotName != name || gotParent != parent {
			t.Errorf("got %q, %d, %v", gotName, gotParent, ok)
		}
		if _, _, ok := parseStat(fmt.Sprintf("12 (%s) Z %d 12 0", name, parent)); ok {
			t.Error("a zombie is listed")
		}
	})
}
