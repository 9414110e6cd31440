package lagmon

import (
	"context"
	"fmt"
	"syscall"
	"testing"
	"time"
)

// BenchmarkIdle reports the share of one core that watching an idle pipeline takes.
func BenchmarkIdle(b *testing.B) {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	for _, indexes := range []int{1, 200, 2000} {
		b.Run(fmt.Sprint(indexes, " indexes"), func(b *testing.B) {
			s := manyIndexes(indexes)
			monitor, err := New(Options{Pipeline: s, Controls: s, Dir: b.TempDir()})
			if err != nil {
				b.Fatal(err)
			}
			ctx, cancel := context.WithCancel(b.Context())
			done := make(chan error)
			go func() { done <- monitor.Run(ctx) }()
			time.Sleep(2 * time.Second)
			before := cpu()
			for b.Loop() {
				time.Sleep(time.Second)
			}
			b.ReportMetric(100*(cpu()-before).Seconds()/b.Elapsed().Seconds(), "%core")
			cancel()
			if err := <-done; err != nil {
				b.Fatal(err)
			}
		})
	}
}
