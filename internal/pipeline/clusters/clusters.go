// Package clusters finds the connection settings for a Kafka cluster in the configuration.
package clusters

import (
	"cmp"
	"slices"
	"strings"

	"tailrace/internal/config"
	"tailrace/queue"
)

// All lists the configured clusters. The one in queue.kafka comes first.
func All(settings config.Queue) []config.Kafka {
	if settings.Kafka == nil {
		return settings.Clusters
	}
	return append([]config.Kafka{*settings.Kafka}, settings.Clusters...)
}

// Options gives a cluster the TLS settings and the login that are configured for any of its brokers, and no other's.
// A password must not be sent to whatever address a request for a move names.
func Options(settings config.Queue, to queue.Destination) queue.KafkaOptions {
	options := queue.KafkaOptions{Brokers: to.Brokers, Name: cmp.Or(to.Name, settings.Name), Queues: settings.Queues, Retention: settings.Retention}
	for _, cluster := range All(settings) {
		if slices.ContainsFunc(to.Brokers, func(broker string) bool { return slices.Contains(cluster.Brokers, broker) }) {
			options.Brokers, options.LoginSettings = cluster.Brokers, LoginSettings(cluster)
			if cluster.TLS != nil {
				options.CurrentTLS = cluster.TLS.Get
			}
			if cluster.SASL != nil {
				options.Mechanism, options.User, options.CurrentPassword = cluster.SASL.Mechanism, cluster.SASL.User, cluster.SASL.Password.Get
			}
			break
		}
	}
	return options
}

// LoginSettings names what to check when a cluster refuses the login, or is not trusted.
func LoginSettings(cluster config.Kafka) string {
	var settings []string
	if cluster.SASL != nil {
		settings = append(settings, "the user, or the password in "+cluster.SASL.Password.String())
	}
	if cluster.TLS != nil {
		settings = append(settings, cluster.TLS.String())
	}
	return cmp.Or(strings.Join(settings, ", and "), "whether it needs tls and sasl in the configuration")
}
