package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"asiai-proxy/internal/dev/e2e/rig"
)

// How often verdicts are wrong, or true differences missed, on real engines. Run with `make verdicts`.

// tinyOf returns the weights of a model like rig.Tiny of another size.
func tinyOf(t testing.TB, args ...string) string {
	weights := filepath.Join(t.TempDir(), "tiny.gguf")
	script := rig.Path("internal/dev/rigs/models/tiny-gguf.py")
	write := exec.CommandContext(rig.Within(t), rig.Installed(t, "python-tools", "bin/python"), append([]string{script, weights}, args...)...)
	if log, err := write.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, log)
	}
	return weights
}

// ollamaOf starts an Ollama that serves the weights as rig.Tiny.
func ollamaOf(t testing.TB, weights string) *rig.Process {
	if err := os.WriteFile(weights+".modelfile", []byte("FROM "+weights+"\nPARAMETER num_thread 1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	ollama := rig.Ollama(t, nil)
	rig.OllamaCommand(t, ollama.URL, "create", rig.Tiny, "--file", weights+".modelfile").Output()
	return ollama
}

func ollamaWithLayers(b *testing.B, layers int) *rig.Process {
	return ollamaOf(b, tinyOf(b, "--width=256", "--layers="+strconv.Itoa(layers)))
}

// verdictOn runs a benchmark of engines named a, b and so on, and prints what it concluded.
func verdictOn(b *testing.B, data string, engines ...*rig.Process) gjson.Result {
	options := []rig.Option{rig.Args("bench", "--json", "--max-tokens", "64", "--cooldown", "0"), rig.DataDir(data)}
	for i, engine := range engines {
		options = append(options, rig.Upstream(string(rune('a'+i)), engine))
	}
	report := gjson.Parse(rig.Run(b, options...).Output())
	fmt.Println(report.Get("runs_per_prompt"), "rounds;", report.Get("verdicts.0.message"), report.Get("regressions.#.message"))
	if keep := os.Getenv("VERDICTS_DIR"); keep != "" {
		if err := os.WriteFile(filepath.Join(keep, filepath.Base(b.Name())+"-"+report.Get("time").Str+".json"), []byte(report.Raw), 0o600); err != nil {
			b.Fatal(err)
		}
	}
	return report
}

// A count adds up what happened, for the benchmark's line.
type count map[string]float64

func (c count) add(what string, happened bool) {
	c[what] += 0
	if happened {
		c[what]++
	}
}

func (c count) report(b *testing.B) {
	for what, n := range c {
		b.ReportMetric(n, what)
	}
}

// spin keeps every core busy until ctx ends.
func spin(ctx context.Context, all *sync.WaitGroup) {
	for range runtime.NumCPU() {
		all.Go(func() {
			for ctx.Err() == nil {
				continue
			}
		})
	}
}

// comeAndGo keeps every core busy for 2 to 10 s at a time, with pauses of 2 to 30 s, until the benchmark ends.
func comeAndGo(b *testing.B) {
	var busy sync.WaitGroup
	b.Cleanup(busy.Wait)
	busy.Go(func() {
		lengths := rand.New(rand.NewPCG(1, 1))
		upTo := func(most time.Duration) time.Duration {
			return 2*time.Second + time.Duration(lengths.Int64N(int64(most-2*time.Second)))
		}
		for {
			spell, end := context.WithTimeout(b.Context(), upTo(10*time.Second))
			spin(spell, &busy)
			<-spell.Done()
			end()
			select {
			case <-time.After(upTo(30 * time.Second)):
			case <-b.Context().Done():
				return
			}
		}
	})
}

func BenchmarkVerdicts(b *testing.B) {
	b.Run("quiet", func(b *testing.B) { equalEngines(b, func(*testing.B) {}) })
	b.Run("busy", func(b *testing.B) { equalEngines(b, comeAndGo) })
	b.Run("lead10", func(b *testing.B) { trueLead(b, 24, 26, 40) })
	b.Run("lead25", func(b *testing.B) { trueLead(b, 16, 20, 10) })
	b.Run("loss20", func(b *testing.B) { trueLoss(b, 16, 20, 10) })
}

// equalEngines checks each benchmark against all before it. The first is made on a quiet machine, and not counted.
func equalEngines(b *testing.B, disturb func(*testing.B)) {
	const benchmarks = 40
	first, second, data, seen := ollamaWithLayers(b, 16), ollamaWithLayers(b, 16), b.TempDir(), count{}
	verdictOn(b, data, first, second)
	disturb(b)
	for range benchmarks {
		report := verdictOn(b, data, first, second)
		seen.add("benchmarks", true)
		seen.add("winners", report.Get("winner").Exists())
		seen.add("ties", report.Get("verdicts.0.tie").Bool())
		seen.add("regressions", report.Get("regressions.#").Int() > 0)
		seen.add("machine-slower", report.Get(`warnings.#(code=="machine_slower")`).Exists())
		seen.add("disturbed", report.Get(`warnings.#(code=="disturbed")`).Exists())
	}
	seen.report(b)
}

func trueLead(b *testing.B, fewerLayers, moreLayers, benchmarks int) {
	engines, seen := []*rig.Process{ollamaWithLayers(b, fewerLayers), ollamaWithLayers(b, moreLayers)}, count{}
	var leads []float64
	for i := range benchmarks {
		report, fast, slow := verdictOn(b, b.TempDir(), engines[i%2], engines[1-i%2]), i%2, 1-i%2
		speeds := numbers(report.Get("results.#.median_tok_per_sec"))
		leads = append(leads, percentAbove(speeds[fast], speeds[slow]))
		found := report.Get("winner.engine").Str == string(rune('a'+fast))
		seen.add("benchmarks", true)
		seen.add("found", found)
		seen.add("in-three-rounds", found && report.Get("runs_per_prompt").Int() == 3)
	}
	seen["%-lead"] = median(leads)
	seen.report(b)
}

func trueLoss(b *testing.B, fewerLayers, moreLayers, benchmarks int) {
	fast, slow, seen := ollamaWithLayers(b, fewerLayers), ollamaWithLayers(b, moreLayers), count{}
	var changes []float64
	for range benchmarks {
		data := b.TempDir()
		before, after := verdictOn(b, data, fast), verdictOn(b, data, slow)
		changes = append(changes, percentAbove(after.Get("results.0.median_tok_per_sec").Float(), before.Get("results.0.median_tok_per_sec").Float()))
		seen.add("benchmarks", true)
		seen.add("found", after.Get(`regressions.#(metric=="tok_per_sec")`).Exists())
	}
	seen["%-change"] = median(changes)
	seen.report(b)
}
