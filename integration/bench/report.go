//go:build linux

package main

import (
	"fmt"
	"os"
	"slices"
	"text/tabwriter"
)

// A result is one contender's work in one phase. What was not measured is zero.
type result struct {
	phase, who string
	rate       float64 // documents a second, from the first acknowledged to the last
	cpu        float64 // microseconds a document
	mysqlCPU   float64 // the same, of MySQL
	items      float64 // bulk items for each document that was needed
	memory     float64 // peak anonymous memory in MiB
	p50, p99   float64 // milliseconds from before the INSERT to the acknowledged bulk
}

type results []result

// phases are in the order in which they are printed.
var phases = []string{"copy", "drain", "children", "fan-out", "latency", "single", "batches"}

type column struct {
	title  string
	digits int
	of     func(result) float64
}

var columns = []column{
	{"per second", 0, func(r result) float64 { return r.rate }},
	{"CPU µs each", 1, func(r result) float64 { return r.cpu }},
	{"MySQL µs each", 1, func(r result) float64 { return r.mysqlCPU }},
	{"items each", 2, func(r result) float64 { return r.items }},
	{"memory MiB", 0, func(r result) float64 { return r.memory }},
	{"p50 ms", 2, func(r result) float64 { return r.p50 }},
	{"p99 ms", 2, func(r result) float64 { return r.p99 }},
}

// print leaves out the columns that nothing was measured for.
func (all results) print(title string) {
	fmt.Printf("\n%s\n", title)
	slices.SortStableFunc(all, func(a, b result) int { return slices.Index(phases, a.phase) - slices.Index(phases, b.phase) })
	shown := slices.DeleteFunc(slices.Clone(columns), func(c column) bool {
		return !slices.ContainsFunc(all, func(r result) bool { return c.of(r) != 0 })
	})
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(table, "phase\twho\t")
	for _, c := range shown {
		fmt.Fprint(table, c.title, "\t")
	}
	for _, r := range all {
		fmt.Fprintf(table, "\n%s\t%s\t", r.phase, r.who)
		for _, c := range shown {
			fmt.Fprint(table, cell(c.of(r), c.digits), "\t")
		}
	}
	fmt.Fprintln(table)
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

func (all results) peakMemory(who string) (peak float64) {
	for _, r := range all {
		if r.who == who {
			peak = max(peak, r.memory)
		}
	}
	return peak
}

// least ignores a figure that was not measured.
func least(a, b float64) float64 {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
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
