package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"asiai-proxy/internal/dev/storetest"
)

func BenchmarkHistory(b *testing.B) {
	for _, requests := range []int{100_000, 1_000_000} {
		db := storetest.New(b)
		storetest.Traffic{Requests: requests, Models: 6, Clients: 5, Until: time.Now(), Over: 30 * 24 * time.Hour}.Fill(b, db, nil)
		db.Close()
		home := filepath.Dir(db.Path)
		// Simulated benchmarks go to demo.db, so the requests are put there too.
		if err := os.Rename(db.Path, filepath.Join(home, "demo.db")); err != nil {
			b.Fatal(err)
		}
		command := func(b *testing.B, args string) {
			if code := run(b.Context(), append(strings.Fields(args), "--demo", "--data-dir", home, "--config", os.DevNull), io.Discard, io.Discard); code != 0 {
				b.Fatalf("%s: exit code %d", args, code)
			}
		}
		command(b, "bench --quick")
		command(b, "bench --quick")
		for _, args := range []string{"history", "compare 1 2", "history --live", "history --live --model absent", "history --summary 30d", "history --live --json"} {
			b.Run(fmt.Sprint(requests, "/", args), func(b *testing.B) {
				for b.Loop() {
					command(b, args)
				}
			})
		}
	}
}
