package pipeline

import (
	"cmp"
	"fmt"
	"os"

	"tailrace/internal/config"
	"tailrace/internal/pipeline/alert"
	"tailrace/internal/pipeline/front"
	"tailrace/internal/pipeline/reload"
)

func newNotifier(options Options, reloads *reload.Controller) *alert.Notifier {
	machine, _ := os.Hostname() // the source tells enough without it
	source := options.Config.Source
	name := fmt.Sprintf("Tailrace on %s (%s at %s)", machine, cmp.Or(source.Database, "MySQL"), source.Address)
	return alert.New(alert.Options{
		Settings: func() config.Alerts { return reloads.Running().Alerts },
		Name:     name, OnlySource: options.Config.Queue.Kafka == nil && options.Role != Indexer, Logger: options.Logger,
	})
}

// newProxy makes what answers while this process is not the source, and has the alerts say the same.
func (p *process) newProxy() *front.Proxy {
	proxy := front.NewProxy(front.ProxyOptions{Config: p.Config, Version: p.Version, Health: p.probes.Health, Logger: p.Logger})
	p.alerts.SetStandby(func() (leader, diagnosis string) { return proxy.Leader(), proxy.WhyNoSource() })
	return proxy
}
