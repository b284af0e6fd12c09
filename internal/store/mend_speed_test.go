package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"asiai-proxy/internal/dev/storetest"
	"asiai-proxy/internal/store"
)

// BenchmarkMend reads all requests up to a bad page near their start, which has the file mended.
func BenchmarkMend(b *testing.B) {
	for _, requests := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(requests), func(b *testing.B) {
			s := storetest.New(b)
			storetest.Traffic{Requests: requests, Models: 6, Clients: 5, Until: time.Now(), Over: 30 * 24 * time.Hour}.Fill(b, s, nil)
			for b.Loop() {
				b.StopTimer()
				const page = 4096
				closeErr := s.Close()
				file, err := os.OpenFile(s.Path, os.O_WRONLY, 0)
				if err == nil {
					_, err = file.WriteAt(bytes.Repeat([]byte{0xff}, 3*page), 100*page)
				}
				if err := errors.Join(closeErr, err, file.Close()); err != nil {
					b.Fatal(err)
				}
				b.StartTimer()
				for _, err := range s.Requests(store.Filter{}) {
					if store.IsDamaged(err) {
						b.Fatal(err)
					}
				}
			}
			kept, err := s.RequestCount()
			if err != nil || kept == requests {
				b.Fatalf("nothing was mended: %v", err)
			}
			b.ReportMetric(float64(requests-kept), "lost")
		})
	}
}
