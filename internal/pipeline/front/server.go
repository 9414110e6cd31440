// Package front is the HTTP side of a process: its listener, and on Kafka the proxy through which a standby passes
// requests to the active source.
package front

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

// A Server is the HTTP listener of a process.
type Server struct {
	listener net.Listener
	http     *http.Server
}

// Listen binds the configured address. Requests are answered once Serve is called.
func Listen(ctx context.Context, settings *config.Config, handler http.Handler, logger *zap.Logger) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", settings.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w. To fix it: stop the program that has the address, or choose another with `listen`", err)
	}
	scheme := "http://"
	if settings.TLS != nil {
		current := func(*tls.ClientHelloInfo) (*tls.Config, error) { return settings.TLS.Get(), nil }
		listener, scheme = tls.NewListener(listener, &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: current}), "https://"
	}
	logger.Info("listening", zap.String("address", scheme+listener.Addr().String()))
	errorLog, _ := zap.NewStdLogAt(logger, zap.DebugLevel) // the level is valid
	return &Server{listener, &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10, ErrorLog: errorLog,
	}}, nil
}

// InstanceID names the machine and the address, which no other live process has.
func (s *Server) InstanceID() string {
	machine, _ := os.Hostname() // the address tells enough on one machine
	return machine + " " + s.listener.Addr().String()
}

// Serve answers until the context ends. Long polls end with it, so there is nothing to wait for.
func (s *Server) Serve(ctx context.Context) error {
	s.http.BaseContext = func(net.Listener) context.Context { return ctx }
	defer context.AfterFunc(ctx, func() { _ = s.http.Close() })()
	if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// IsLoopback reports whether only this machine can reach a host:port.
func IsLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

// Admit puts before next the rule for routes that show keys or change state, with the token as it is at each request.
func Admit(settings *config.Config, next http.Handler) http.Handler {
	loopback := IsLoopback(settings.Listen)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		lagmon.Access{Token: settings.Token.Get(), Loopback: loopback}.Admit(next).ServeHTTP(w, r)
	})
}

// HealthRoutes answer probes in a process that has no monitor.
func HealthRoutes() *http.ServeMux {
	routes := http.NewServeMux()
	for _, path := range []string{"GET /healthz", "GET /readyz"} {
		routes.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok\n")) })
	}
	return routes
}

// NotReady fails the readiness probe, and leaves all other requests to next.
func NotReady(next http.Handler) http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "starting", http.StatusServiceUnavailable) })
	routes.Handle("/", next)
	return routes
}
