//go:build soak && linux

package integration

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

type memorySample struct {
	after time.Duration
	mib   int
}

// memoryIn gives the median and the most of the immortal's memory in one quarter of the run, counted from 0.
func (s *soak) memoryIn(quarter int) (median, most int) {
	var sizes []int
	for _, sample := range s.memory {
		if int(4*sample.after/(s.memory[len(s.memory)-1].after+1)) == quarter {
			sizes = append(sizes, sample.mib)
		}
	}
	if len(sizes) == 0 {
		return 0, 0
	}
	slices.Sort(sizes)
	return sizes[len(sizes)/2], sizes[len(sizes)-1]
}

// checkFlatMemory compares the two quarters of the second half. It takes medians, because each copy and each giant
// raises memory for a while.
func (s *soak) checkFlatMemory() {
	const mostGrowthMiB = 8
	third, _ := s.memoryIn(2)
	fourth, _ := s.memoryIn(3)
	if fourth > third+mostGrowthMiB {
		s.t.Errorf("Bounded: memory rose from %d MiB in the third quarter to %d MiB in the fourth", third, fourth)
	}
}

// judgeDelays fails the run if any delay was too long, and gives the 99th percentile and the worst.
func (s *soak) judgeDelays(fault, what string) string {
	delays := s.delays.sorted(fault, what)
	if len(delays) == 0 {
		return "-"
	}
	inTime, _ := slices.BinarySearch(delays, isolatedWithin)
	if inTime < len(delays) {
		s.t.Errorf("Isolated: %s: %s waited %v or more in %d of %d cases", fault, what, isolatedWithin, len(delays)-inTime, len(delays))
	}
	return fmt.Sprintf("%.2f / %.2f of %d", delays[len(delays)*99/100].Seconds(), delays[len(delays)-1].Seconds(), len(delays))
}

// summarize prints what the run did and measured, and fails it for any breach of Isolated.
func (s *soak) summarize() {
	var text strings.Builder
	fmt.Fprintf(&text, "after %s and %d statements:\n", time.Since(s.started).Round(time.Second), s.writer.statements.Load())
	for _, name := range slices.Sorted(maps.Keys(s.faults)) {
		fmt.Fprintf(&text, "%d × %s; ", s.faults[name], name)
	}
	fmt.Fprintf(&text, "%d faults in all, and %d queries ended for their time\n", s.faultCount(), s.timeouts)
	if s.timeouts == 0 && len(s.delays.sorted("max_execution_time", "flat")) > 0 {
		s.t.Error("no query ran into max_execution_time, so that fault has tested nothing")
	}
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	columns := append(slices.Clone(probeKinds), "application")
	_, _ = fmt.Fprintln(table, "seconds of delay, p99 / worst\t"+strings.Join(columns, "\t"))
	for _, fault := range localFaults {
		cells := []string{fault.name}
		for _, what := range columns {
			cells = append(cells, s.judgeDelays(fault.name, what))
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush()
	text.WriteString("MiB of memory in each quarter, median / most:")
	for quarter := range 4 {
		median, most := s.memoryIn(quarter)
		fmt.Fprintf(&text, "   %d / %d", median, most)
	}
	s.t.Log(text.String())

	s.delays.mu.Lock()
	defer s.delays.mu.Unlock()
	if breaches := s.delays.breaches; len(breaches) > 0 {
		s.t.Errorf("Isolated was first broken at these moments:\n%s", strings.Join(breaches[:min(len(breaches), 20)], "\n"))
	}
}
