package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tailrace/internal/config"
)

var flagLine = regexp.MustCompile(`^  (?:-\w,|   ) (--[a-z-]+)`)

// helpHeadings returns the heading under which a command's help shows each flag.
func helpHeadings(t *testing.T, line string) map[string]string {
	status, help, stderr := runWithProbe(t, nil, append(strings.Fields(line), "--help")...)
	require.Equal(t, exitOK, status, stderr)
	headings, heading := map[string]string{}, ""
	for text := range strings.SplitSeq(help, "\n") {
		if match := flagLine.FindStringSubmatch(text); match != nil {
			headings[match[1]] = heading
		} else if strings.HasSuffix(text, ":") {
			heading = strings.TrimSuffix(text, ":")
		}
	}
	return headings
}

func TestHelpOfRunGroupsEveryFlag(t *testing.T) {
	headings := helpHeadings(t, "run")
	for flag, heading := range map[string]string{
		"--role": "Flags", "--config": "Configuration", "--source-ca": "MySQL", "--target": "Search engine",
		"--token": "Tailrace's HTTP API", "--data-dir": "Queue", "--consumer-mode": "Consumers",
		"--spot-check": "Comparing with MySQL", "--log-level": "Logging",
	} {
		assert.Equal(t, heading, headings[flag], flag)
	}
	settings := pflag.NewFlagSet("settings", pflag.ContinueOnError)
	config.AddCommonFlags(settings)
	config.AddFlags(settings)
	settings.VisitAll(func(flag *pflag.Flag) {
		assert.NotContains(t, []string{"", ownFlags}, headings["--"+flag.Name], "--%s needs a group in flagGroups", flag.Name)
	})
}

func TestHelpShowsOnlyTheFlagsThatACommandUses(t *testing.T) {
	for _, c := range []struct{ command, shown, hidden string }{
		{"check", "--json --config --source --target-ca --kafka-brokers", "--listen --consumer-mode --copy-rate --log-level"},
		{"preview", "--config --source --prefix", "--json --kafka-brokers --data-dir"},
		{"explain", "--json --config --source", "--kafka-brokers --data-dir"},
		{"init", "--force --config --source --target --tables", "--max-disk --spot-check"},
		{"status", "--watch --config --url --token", "--log-format"},
		{"queue tail", "--since --json --url --token", "--log-format"},
		{"health", "--timeout --url --ca", "--token"},
		{"version", "--json", "--config --log-level"},
	} {
		headings := helpHeadings(t, c.command)
		for flag := range strings.FieldsSeq(c.shown) {
			assert.Contains(t, headings, flag, c.command)
		}
		for flag := range strings.FieldsSeq(c.hidden) {
			assert.NotContains(t, headings, flag, c.command)
		}
	}
}

func TestFlagsThatTheHelpLeavesOutAreStillAccepted(t *testing.T) {
	for _, line := range []string{"check --listen=:1", "preview --json", "init --max-disk=1GiB", "health --token=t", "version --log-level=warn"} {
		status, _, stderr := runWithProbe(t, nil, append(strings.Fields(line), "--help")...)
		assert.Equal(t, exitOK, status, "%s: %s", line, stderr)
	}
	status, _, _ := runWithProbe(t, nil, "status", "--listen=:1", "--help")
	assert.Equal(t, exitUsage, status, "--help must not excuse an unknown flag, or the lines above prove nothing")
}
