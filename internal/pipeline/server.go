package pipeline

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"

	"go.uber.org/zap"

	"tailrace/internal/config"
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

func newServer(ctx context.Context, settings *config.Config, handler http.Handler, logger *zap.Logger) (*server, error) {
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

// serve answers until the context ends. Long polls end with it, so there is nothing to wait for.
func (s *server) serve(ctx context.Context) error {
	s.http.BaseContext = func(net.Listener) context.Context { return ctx }
	defer context.AfterFunc(ctx, func() { _ = s.http.Close() })()
	if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (p *pipeline) listen(ctx context.Context) (*server, error) {
	routes := http.NewServeMux()
	routes.Handle("/", p.monitor.Handler())
	routes.Handle("/v1/queue/", p.monitor.Guard(p.broker.Handler()))
	routes.Handle("POST /v1/resync", p.monitor.Guard(p.operation(resync)))
	routes.Handle("POST /v1/reindex", p.monitor.Guard(p.operation(reindex)))
	routes.Handle("POST /v1/verify", p.monitor.Guard(p.operation(verify)))
	return newServer(ctx, p.Config, routes, p.Logger)
}
