// Tailrace keeps Elasticsearch or OpenSearch equal to MySQL or MariaDB, and says how late it is and why.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"tailrace/internal/config"
)

const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
)

// errNo ends a command with status 1 and no message, after it has printed its answer.
var errNo = errors.New("the answer is no")

// A usageError is a fault in the command line, which ends the command with status 2.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	go func() { // lives as long as the process
		<-signals
		cancel()
		<-signals
		fmt.Fprintln(os.Stderr, "tailrace: stopped at once by a second signal")
		os.Exit(exitFailure)
	}()
	os.Exit(execute(ctx, newRoot(), os.Args[1:], os.Stdout, os.Stderr))
}

// execute runs one command line and gives its exit status.
func execute(ctx context.Context, root *cobra.Command, args []string, stdout, stderr io.Writer) int {
	root.SetArgs(append([]string{}, args...)) // cobra takes nil for os.Args
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.InitDefaultCompletionCmd()
	// Whatever fails before a command's own code starts is cobra refusing the command line.
	started := false
	prepare(root, &started)

	command, err := root.ExecuteContextC(ctx)
	_, badUsage := errors.AsType[usageError](err)
	_, badConfig := errors.AsType[*config.Error](err)
	status, hint := exitFailure, ""
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errNo):
		return exitFailure
	case badConfig:
		status = exitUsage
	case badUsage || !started:
		status, hint = exitUsage, fmt.Sprintf("Run '%s --help' for usage.\n", command.CommandPath())
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		err = errors.New("interrupted")
	}
	_, _ = fmt.Fprintf(stderr, "tailrace: %v\n%s", err, hint)
	return status
}
