package bench

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"asiai-proxy/bench/warning"
	"asiai-proxy/internal/dev/want"
)

// textOf joins the repository's files that the filter accepts.
func textOf(t *testing.T, root string, wanted func(path string) bool) string {
	t.Helper()
	var all strings.Builder
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !wanted(path) {
			return err
		}
		content, err := os.ReadFile(path)
		all.Write(content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all.String()
}

func everything(string) bool  { return true }
func isTest(path string) bool { return strings.HasSuffix(path, "_test.go") }

func TestTheConformanceTableNamesRealTests(t *testing.T) {
	tests := textOf(t, "..", isTest)
	named := regexp.MustCompile("`(Test\\w+)`").FindAllStringSubmatch(textOf(t, "../docs/methodology.md", everything), -1)
	want.Equal(t, "names any", len(named) > 0, true)
	for _, name := range named {
		want.Equal(t, name[1]+" exists", strings.Contains(tests, "func "+name[1]+"("), true)
	}
}

func TestTheManualListsTheWarningsAndNoOthers(t *testing.T) {
	_, section, _ := strings.Cut(textOf(t, "../docs/bench.md", everything), "## Warning codes")
	listed := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\| (.*) \\|$").FindAllStringSubmatch(section, -1) {
		listed[row[1]] = row[2]
	}
	want.Equal(t, "the table", fmt.Sprint(listed), fmt.Sprint(warning.Titles()))
}
