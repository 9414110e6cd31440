// Container runs one image in the foreground, so that package servers can treat it as it treats a
// native server: it prints the server's output, and SIGTERM stops and removes it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"
)

type spec struct {
	image, user    string
	port, hostPort string
	binds          []string
	env            map[string]string
}

func main() {
	s := spec{env: map[string]string{}}
	pull := flag.Bool("pull", false, "only make sure that the engine has the image")
	flag.StringVar(&s.image, "image", "", "image to run")
	flag.StringVar(&s.user, "user", "", "uid:gid inside the container")
	flag.StringVar(&s.port, "port", "", "the server's port")
	flag.StringVar(&s.hostPort, "host-port", "", "loopback port on which to publish it")
	flag.Func("bind", "host path:container path", func(bind string) error {
		s.binds = append(s.binds, bind)
		return nil
	})
	flag.Func("env", "NAME=value", func(pair string) error {
		name, value, _ := strings.Cut(pair, "=")
		s.env[name] = value
		return nil
	})
	flag.Parse()
	action := s.run
	if *pull {
		action = s.pull
	}
	if err := action(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func (s spec) pull(ctx context.Context) error {
	provider, err := testcontainers.NewDockerProvider()
	if err != nil {
		return err
	}
	defer provider.Close()
	if _, err := provider.Client().ImageInspect(ctx, s.image); err == nil {
		return nil
	}
	return provider.PullImage(ctx, s.image)
}

func (s spec) run(ctx context.Context) error {
	stopped, release := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer release()
	port, err := network.ParsePort(s.port + "/tcp")
	if err != nil {
		return err
	}
	server, err := testcontainers.Run(ctx, s.image,
		testcontainers.WithCmd(flag.Args()...),
		testcontainers.WithEnv(s.env),
		testcontainers.WithExposedPorts(port.String()),
		testcontainers.WithLogConsumers(printer{}),
		testcontainers.WithConfigModifier(func(config *container.Config) { config.User = s.user }),
		testcontainers.WithHostConfigModifier(func(host *container.HostConfig) {
			host.Binds = s.binds
			host.PortBindings = network.PortMap{port: {{HostIP: netip.MustParseAddr("127.0.0.1"), HostPort: s.hostPort}}}
		}))
	if err == nil {
		err = noteAddress(ctx, server)
	}
	for err == nil && stopped.Err() == nil {
		var state *container.State
		if state, err = server.State(ctx); err == nil && !state.Running {
			err = fmt.Errorf("%s exited with status %d", s.image, state.ExitCode)
		}
		time.Sleep(250 * time.Millisecond)
	}
	return errors.Join(err, testcontainers.TerminateContainer(server, testcontainers.StopTimeout(30*time.Second)))
}

// noteAddress leaves, in the working directory, the address at which other containers reach this one.
func noteAddress(ctx context.Context, server testcontainers.Container) error {
	ip, err := server.ContainerIP(ctx)
	if err != nil {
		return err
	}
	return os.WriteFile("container-ip", []byte(ip), 0o644)
}

type printer struct{}

func (printer) Accept(line testcontainers.Log) { _, _ = os.Stdout.Write(line.Content) }
