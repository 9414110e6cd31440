//go:build linux

package main

import (
	"fmt"
	"os"
	"strings"
)

// drawChart writes an SVG with a panel of bars for each of three measures of the drain. It reads on light and dark pages.
func (all results) drawChart(path string) {
	const panelWidth, longestBar = 290, 140
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d 112" font-family="sans-serif" font-size="13" fill="#768390">`+"\n", 3*panelWidth)
	for panel, measure := range []struct {
		title, format string
		of            func(result) float64
	}{
		{"Changes a second", "%.0fk", func(r result) float64 { return r.rate / 1000 }},
		{"CPU for each change", "%.0f µs", func(r result) float64 { return r.cpu }},
		{"Memory", "%.0f MiB", func(r result) float64 { return r.memory }},
	} {
		left, names, most := panel*panelWidth, []string{"Tailrace", "Debezium", "Canal"}, 0.0
		value := func(name string) float64 { return measure.of(all.of("drain", strings.ToLower(name))) }
		for _, name := range names {
			most = max(most, value(name))
		}
		fmt.Fprintf(&svg, `<text x="%d" y="16" font-weight="bold">%s</text>`+"\n", left, measure.title)
		for row, name := range names {
			top, width, colour := 28+28*row, int(longestBar*value(name)/most), "#9aa5b1"
			if row == 0 {
				colour = "#0e94a8"
			}
			fmt.Fprintf(&svg, `<text x="%d" y="%d">%s</text><rect x="%d" y="%d" width="%d" height="20" rx="3" fill="%s"/><text x="%d" y="%[2]d">%[9]s</text>`+"\n",
				left, top+15, name, left+72, top, width, colour, left+78+width, fmt.Sprintf(measure.format, value(name)))
		}
	}
	check(os.WriteFile(path, []byte(svg.String()+"</svg>\n"), 0o644))
}
