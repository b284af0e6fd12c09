//go:build dist

// Package disttest installs the product outside the checkout, in each way that users can, and runs it.
package disttest

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"asiai-proxy/internal/dev/launch"
)

func shell(t *testing.T, folder, script string) string {
	t.Helper()
	checkout, _ := filepath.Abs("../../../..")
	command := exec.Command("sh", "-ec", script)
	command.Dir, command.Env = folder, append(os.Environ(), "CHECKOUT="+checkout, "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func TestChecksumsCoverEveryFile(t *testing.T) {
	if checked := shell(t, t.TempDir(), `cd "$CHECKOUT/dist"; shasum -c SHA256SUMS`); strings.Count(checked, ": OK") != 6 {
		t.Errorf("want four archives and two packages:\n%s", checked)
	}
}

func TestInstalled(t *testing.T) {
	for way, script := range map[string]string{
		"from an archive": `mkdir usr; tar -C usr --strip-components=1 -xzf "$CHECKOUT"/dist/*_${GOOS}_$GOARCH.tar.gz`,
		"from a package":  `dpkg-deb -x "$CHECKOUT"/dist/*_$GOARCH.deb .`,
		"from a git URL":  `git clone -q "file://$CHECKOUT" clone; make -C clone install PREFIX="$PWD/usr"; rm -rf clone`,
	} {
		t.Run(way, func(t *testing.T) {
			if way == "from a package" && runtime.GOOS != "linux" {
				t.Skip("the package is for Linux")
			}
			folder := t.TempDir()
			shell(t, folder, script)
			shell(t, folder, `test -s usr/share/bash-completion/completions/asiai-proxy; gzip -dcf usr/share/man/man1/asiai-proxy-bench.1* | grep -q EXAMPLE`)
			installed := func(args ...string) *exec.Cmd {
				command := exec.Command(filepath.Join(folder, "usr/bin/asiai-proxy"), args...)
				command.Dir, command.Env = folder, launch.Environment(folder)
				return command
			}
			expect := func(want string) func(string, error) {
				return func(got string, err error) {
					t.Helper()
					if err != nil || !strings.Contains(got, want) || strings.Contains(got, "(devel)") {
						t.Errorf("want %q in %.500q (%v)", want, got, err)
					}
				}
			}
			output := func(args ...string) (string, error) {
				said, err := installed(args...).Output()
				return string(said), err
			}
			expect("asiai-proxy ")(output("version"))
			expect("median_tok_per_sec")(output("bench", "--demo", "--quick", "--json"))
			p, err := launch.Serve(installed("serve", "--demo"))
			if err != nil {
				t.Fatal(err)
			}
			expect("[DONE]")(p.Chat(`{"stream":true}`, nil))
			expect("<html")(p.Get("/_asiai/"))
			if err := p.Stop(os.Interrupt); err != nil {
				t.Error(err)
			}
			expect(`"outcome":"ok"`)(output("history", "--live", "--demo", "--json"))
		})
	}
}
