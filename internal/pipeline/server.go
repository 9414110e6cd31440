package pipeline

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"time"

	"go.uber.org/zap"

	"tailrace/internal/config"
	"tailrace/lagmon"
)

type server struct {
	listener net.Listener
	http     *http.Server
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

func (p *process) listen(ctx context.Context, handler http.Handler) (*server, error) {
	settings, logger := p.Config, p.Logger
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", settings.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w. To fix it: stop the program that has the address, or choose another with `listen`", err)
	}
	scheme := "http://"
	if settings.TLS != nil {
		listener, scheme = tls.NewListener(listener, settings.TLS), "https://"
	}
	logger.Info("listening", zap.String("address", scheme+listener.Addr().String()))
	errorLog, _ := zap.NewStdLogAt(logger, zap.DebugLevel) // the level is valid
	return &server{listener, &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10, ErrorLog: errorLog,
	}}, nil
}

// seat names the machine and the address, which no other live process has.
func (s *server) seat() string {
	machine, _ := os.Hostname() // the address tells enough on one machine
	return machine + " " + s.listener.Addr().String()
}

// serve answers until the context ends. Long polls end with it, so there is nothing to wait for.
func (s *server) serve(ctx context.Context) error {
	s.http.BaseContext = func(net.Listener) context.Context { return ctx }
	defer context.AfterFunc(ctx, func() { _ = s.http.Close() })()
	if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func access(settings *config.Config) lagmon.Access {
	return lagmon.Access{Token: settings.Token, Loopback: isLoopback(settings.Listen)}
}

func (p *pipeline) routes() http.Handler {
	routes := http.NewServeMux()
	routes.Handle("/", p.monitor.Handler())
	routes.Handle("/v1/queue/", access(p.Config).Admit(p.guardGroups(p.log.Handler()))) // an append may be far larger than other requests
	routes.Handle("POST /v1/resync", p.monitor.Guard(p.operation(p.resync)))
	routes.Handle("POST /v1/reindex", p.monitor.Guard(p.operation(p.reindex)))
	routes.Handle("POST /v1/verify", p.monitor.Guard(p.operation(verify)))
	return routes
}

// healthRoutes answer probes in a process that has no monitor.
func healthRoutes() *http.ServeMux {
	routes := http.NewServeMux()
	for _, path := range []string{"GET /healthz", "GET /readyz"} {
		routes.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok\n")) })
	}
	return routes
}
