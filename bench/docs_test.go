package bench

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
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
	equal(t, "names any", len(named) > 0, true)
	for _, name := range named {
		equal(t, name[1]+" exists", strings.Contains(tests, "func "+name[1]+"("), true)
	}
}

func TestTheManualListsEveryWarning(t *testing.T) {
	manual := textOf(t, "../docs/bench.md", everything)
	source := textOf(t, ".", func(path string) bool { return strings.HasSuffix(path, ".go") && !isTest(path) })
	codes := regexp.MustCompile(`\b(?:warn|warnNow|some)\("(\w+)"`).FindAllStringSubmatch(source, -1)
	equal(t, "finds any", len(codes) > 0, true)
	for _, code := range codes {
		equal(t, code[1]+" is listed", strings.Contains(manual, "`"+code[1]+"`"), true)
	}
}
