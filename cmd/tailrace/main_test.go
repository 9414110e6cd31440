package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"tailrace/internal/config"
)

// probe makes a command "probe" that takes every shared flag.
func probe(run func(*cobra.Command) error) *cobra.Command {
	command := &cobra.Command{Use: "probe", RunE: func(command *cobra.Command, _ []string) error { return run(command) }}
	addClientFlags(command)
	addConfigFlags(command)
	return command
}

func runWithProbe(t *testing.T, run func(*cobra.Command) error, args ...string) (status int, stdout, stderr string) {
	root, group := newRoot(), &cobra.Command{Use: "group"}
	group.AddCommand(probe(run))
	root.AddCommand(probe(run), group)
	var out, errOut strings.Builder
	status = execute(t.Context(), root, args, &out, &errOut)
	return status, out.String(), errOut.String()
}

func TestExitStatus(t *testing.T) {
	for _, c := range []struct {
		line   string
		err    error
		status int
		stderr string
	}{
		{"", nil, 0, ""},
		{"group probe", nil, 0, ""},
		{"probe", errNo, 1, ""},
		{"probe", errors.New("broke"), 1, "tailrace: broke\n"},
		{"probe", fmt.Errorf("at start: %w", config.Origin{File: "t.yaml", Line: 3}.Errorf("", "", "bad")), 2, "at start: t.yaml:3: bad"},
		{"probe", usagef("needs more"), 2, "needs more\nRun 'tailrace probe --help' for usage."},
		{"versiom", nil, 2, `unknown command "versiom"; did you mean "version"?`},
		{"versiom --json", nil, 2, `unknown command "versiom"`},
		{"group prob", nil, 2, `unknown command "prob"; did you mean "probe"?`},
		{"probe --sorce=hunter2", nil, 2, `unknown flag --sorce; did you mean "--source"?`},
		{"probe -phunter2", nil, 2, "unknown flag -p"},
		{"probe --source", nil, 2, "needs an argument"},
		{"probe mysql://u:hunter2@db", nil, 2, "no arguments"},
		{"preview products", nil, 2, "too few arguments; write tailrace preview INDEX ID"},
		{"parked list products hunter2", nil, 2, "too many arguments; write tailrace parked list [INDEX]"},
	} {
		status, _, stderr := runWithProbe(t, func(*cobra.Command) error { return c.err }, strings.Fields(c.line)...)
		assert.Equal(t, c.status, status, c.line)
		assert.Contains(t, stderr, c.stderr, c.line)
		assert.Equal(t, c.stderr == "", stderr == "", c.line)
		assert.NotContains(t, stderr, "hunter2")
	}
}

func TestVersion(t *testing.T) {
	version = "v9.8.7"
	t.Cleanup(func() { version = "" })
	_, stdout, _ := runWithProbe(t, nil, "version")
	assert.Contains(t, stdout, "tailrace v9.8.7 (go")
	_, stdout, _ = runWithProbe(t, nil, "version", "--json")
	var build map[string]string
	require.NoError(t, json.Unmarshal([]byte(stdout), &build))
	assert.Equal(t, "v9.8.7", build["version"])
}

func TestOwnFlagsHaveVariables(t *testing.T) {
	t.Setenv("TAILRACE_JSON", "true")
	_, stdout, _ := runWithProbe(t, nil, "version")
	assert.True(t, json.Valid([]byte(stdout)), stdout)
	_, stdout, _ = runWithProbe(t, nil, "version", "--json=false")
	assert.False(t, json.Valid([]byte(stdout)), stdout)

	t.Setenv("TAILRACE_JSON", "perhaps")
	status, _, stderr := runWithProbe(t, nil, "version")
	assert.Equal(t, exitUsage, status)
	assert.Contains(t, stderr, "TAILRACE_JSON: invalid argument")
}

func TestLogFollowsTheFlags(t *testing.T) {
	t.Setenv("TAILRACE_CONFIG_YAML", "{source: {url: 'mysql://u@db/shop'}, target: {url: 'http://es'}, tables: '*'}")
	log := func(command *cobra.Command) error {
		settings, err := loadConfig(command)
		require.NoError(t, err)
		logger, _ := newLogger(command, settings.Log)
		logger.Info("copying")
		logger.Warn("behind", zap.Duration("lag", 90*time.Second))
		return nil
	}
	_, _, stderr := runWithProbe(t, log, "probe")
	assert.Regexp(t, `^[-\d :.]+  INFO  copying\n[-\d :.]+  WARN  behind  {"lag": "1m30s"}\n$`, stderr)
	_, _, stderr = runWithProbe(t, log, "--log-format=json", "probe", "--log-level=warn")
	assert.Regexp(t, `^{"level":"warn","time":"[^"]+","msg":"behind","lag":90}\n$`, stderr)
}

func TestFirstSignalDrainsAndSecondExits(t *testing.T) {
	const inChild = "SIGNAL_TEST_CHILD"
	if os.Getenv(inChild) != "" {
		register(func() *cobra.Command {
			return probe(func(command *cobra.Command) error {
				fmt.Println("started")
				<-command.Context().Done()
				fmt.Println("draining")
				_, _ = os.Stdin.Read(make([]byte, 1)) // until the parent closes it
				return nil
			})
		})
		os.Args = []string{"tailrace", "probe"}
		main()
	}
	for _, second := range []bool{false, true} {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), inChild+"=1")
		stdin, err := child.StdinPipe()
		require.NoError(t, err)
		stdout, err := child.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, child.Start())
		lines := bufio.NewScanner(stdout)
		require.True(t, lines.Scan())
		require.NoError(t, child.Process.Signal(syscall.SIGTERM))
		require.True(t, lines.Scan())
		require.Equal(t, "draining", lines.Text())
		if second {
			require.NoError(t, child.Process.Signal(syscall.SIGINT))
			assert.EqualError(t, child.Wait(), "exit status 1")
		} else {
			require.NoError(t, stdin.Close())
			assert.NoError(t, child.Wait())
		}
	}
}
