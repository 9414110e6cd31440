// With starts one MySQL and one search engine, runs a command with their addresses in its
// environment, and stops them. It lets all packages of one `go test` share a pair:
//
//	go run ./integration/servers/with go test ./...
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"

	"tailrace/integration/servers"
)

func main() {
	if len(os.Args) < 2 {
		fmt.Fprintln(os.Stderr, "usage: with COMMAND [ARGUMENT...]")
		os.Exit(2)
	}
	if err := run(exec.Command(os.Args[1], os.Args[2:]...)); err != nil {
		if _, reported := errors.AsType[*exec.ExitError](err); !reported {
			fmt.Fprintln(os.Stderr, err)
		}
		os.Exit(1)
	}
}

func run(cmd *exec.Cmd) error {
	source, search, err := servers.Pair()
	if err != nil {
		return err
	}
	defer source.Close()
	defer search.Close()
	fmt.Printf("Using %s %s at %s and %s %s at %s\n", source.Flavor, source.Version, source.Addr, search.Flavor, search.Version, search.URL)
	cmd.Env = append(os.Environ(), servers.EnvMySQL+"="+source.Addr, servers.EnvSearch+"="+search.URL)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}
