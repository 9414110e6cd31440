//go:build linux

package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
)

// A result is one contender's work in one phase. What was not measured is zero.
type result struct {
	phase, who string
	rate       float64 // documents a second, from the first acknowledged to the last
	cpu        float64 // microseconds a document
	memory     float64 // peak anonymous memory in MiB
	p50, p99   float64 // milliseconds from before the INSERT to the acknowledged bulk
}

type results []result

func (all results) print(title string) {
	fmt.Printf("\n%s\n", title)
	slices.SortStableFunc(all, func(a, b result) int { return strings.Compare(a.phase, b.phase) })
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "phase\twho\tper second\tCPU µs each\tmemory MiB\tp50 ms\tp99 ms\t")
	for _, r := range all {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t\n", r.phase, r.who, cell(r.rate, 0), cell(r.cpu, 1), cell(r.memory, 0), cell(r.p50, 2), cell(r.p99, 2))
	}
	check(table.Flush())
}

func cell(value float64, digits int) string {
	if value == 0 {
		return ""
	}
	return fmt.Sprintf("%.*f", digits, value)
}

func (all results) of(phase, who string) result {
	for _, r := range all {
		if r.phase == phase && r.who == who {
			return r
		}
	}
	return result{}
}

func (all results) medianRate(phase, who string) float64 {
	var rates []float64
	for _, r := range all {
		if r.phase == phase && r.who == who {
			rates = append(rates, r.rate)
		}
	}
	slices.Sort(rates)
	return rates[len(rates)/2]
}

func atLeast(what string, ours, theirs, target float64) {
	judge(what, ours, theirs, "at least", target, ours >= target*theirs)
}

func atMost(what string, ours, theirs, target float64) {
	judge(what, ours, theirs, "at most", target, ours <= target*theirs)
}

// judge is silent about a peer that did not run.
func judge(what string, ours, theirs float64, bound string, target float64, met bool) {
	if theirs > 0 {
		fmt.Printf("%-6s %s: %.2f, target %s %.2f\n", map[bool]string{true: "met", false: "MISSED"}[met], what, ours/theirs, bound, target)
	}
}
