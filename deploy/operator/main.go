// The Tailrace operator runs the Pipeline resources of one namespace. It is a module of its own, so that
// the tailrace binary carries no Kubernetes code.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"tailrace/deploy/operator/internal/api"
	"tailrace/deploy/operator/internal/controller"
)

type options struct {
	controller.Options
	namespace, health string
}

func defineFlags(flags *flag.FlagSet) *options {
	o := &options{Options: controller.Options{HTTP: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}}
	flags.StringVar(&o.namespace, "namespace", "", "the namespace to look after")
	flags.StringVar(&o.Image, "image", "", "Tailrace's image, for a Pipeline that names none")
	flags.DurationVar(&o.Interval, "interval", 10*time.Second, "time between two looks at a pipeline's lag")
	flags.StringVar(&o.health, "health", ":8081", "address of /healthz")
	return o
}

func main() {
	o := defineFlags(flag.CommandLine)
	flag.Parse()
	log.SetLogger(logr.FromSlogHandler(slog.NewJSONHandler(os.Stderr, nil)))
	if o.namespace == "" || o.Image == "" || o.Interval <= 0 {
		fmt.Fprintln(os.Stderr, "tailrace-operator needs --namespace and --image, and an --interval above 0")
		os.Exit(2)
	}
	if err := o.run(signals.SetupSignalHandler(), config.GetConfigOrDie()); err != nil {
		fmt.Fprintln(os.Stderr, "tailrace-operator:", err)
		os.Exit(1)
	}
}

func newScheme() (*runtime.Scheme, error) {
	kinds := runtime.NewScheme()
	return kinds, errors.Join(scheme.AddToScheme(kinds), api.AddToScheme(kinds))
}

func (o *options) run(ctx context.Context, cluster *rest.Config) error {
	kinds, err := newScheme()
	if err != nil {
		return err
	}
	m, err := manager.New(cluster, manager.Options{
		Scheme: kinds,
		Cache:  cache.Options{DefaultNamespaces: map[string]cache.Config{o.namespace: {}}},
		// Secrets are read when needed, and not held.
		Client:                 client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}}}},
		Metrics:                metrics.Options{BindAddress: "0"},
		HealthProbeBindAddress: o.health,
	})
	if err != nil {
		return err
	}
	if err := errors.Join(m.AddHealthzCheck("ping", healthz.Ping), controller.Add(m, o.Options)); err != nil {
		return err
	}
	return m.Start(ctx)
}
