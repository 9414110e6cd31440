// With starts one MySQL and one search engine, runs a command with their addresses in its
// environment, and stops them. It lets all packages of one `go test` share a pair:
//
//	go run ./integration/servers/with go test ./...
//
// With -kafka it also starts a Kafka node.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"

	"tailrace/integration/servers"
)

func main() {
	kafka := flag.Bool("kafka", false, "also start Kafka")
	flag.Parse()
	if flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: with [-kafka] COMMAND [ARGUMENT...]")
		os.Exit(2)
	}
	if err := run(exec.Command(flag.Arg(0), flag.Args()[1:]...), *kafka); err != nil {
		if _, reported := errors.AsType[*exec.ExitError](err); !reported {
			fmt.Fprintln(os.Stderr, err)
		}
		os.Exit(1)
	}
}

func run(cmd *exec.Cmd, kafka bool) error {
	source, search, err := servers.Pair()
	if err != nil {
		return err
	}
	defer source.Close()
	defer search.Close()
	fmt.Printf("Using %s %s at %s and %s %s at %s\n", source.Flavor, source.Version, source.Addr, search.Flavor, search.Version, search.URL)
	cmd.Env = append(os.Environ(), servers.EnvMySQL+"="+source.Addr, servers.EnvSearch+"="+search.URL)
	if kafka && os.Getenv(servers.EnvKafka) == "" {
		cluster, err := servers.StartKafka(servers.KafkaOptions{})
		if err != nil {
			return err
		}
		defer cluster.Close()
		cmd.Env = append(cmd.Env, servers.EnvKafka+"="+cluster.Brokers[0])
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}
