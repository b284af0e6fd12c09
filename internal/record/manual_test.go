package record

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTheManualListsEveryField(t *testing.T) {
	var fields, listed []string
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Record]()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			fields = append(fields, name)
		}
	}
	manual, err := os.ReadFile("../../docs/record.md")
	if err != nil {
		t.Fatal(err)
	}
	reference, _, _ := strings.Cut(string(manual), "\n## Outcomes")
	units := map[string]string{"_ms": "ms", "_bytes": "bytes", "_watts": "W", "_joules": "J", "_tokens": "tokens", "tok_per_sec": "tok/s"}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\|([^|]*)\\|").FindAllStringSubmatch(reference, -1) {
		listed = append(listed, row[1])
		for suffix, unit := range units {
			if strings.HasSuffix(row[1], suffix) && strings.TrimSpace(row[2]) != unit {
				t.Errorf("%s is given in %q, want %s", row[1], row[2], unit)
			}
		}
	}
	slices.Sort(fields)
	slices.Sort(listed)
	if diff := cmp.Diff(fields, listed); diff != "" {
		t.Errorf("docs/record.md (+) against the code (-):\n%s", diff)
	}
}
