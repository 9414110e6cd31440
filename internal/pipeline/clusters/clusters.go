// Package clusters finds the connection settings for a Kafka cluster in the configuration.
package clusters

import (
	"cmp"
	"slices"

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
			if options.Brokers, options.TLS = cluster.Brokers, cluster.TLS; cluster.SASL != nil {
				options.Mechanism, options.User, options.Password = cluster.SASL.Mechanism, cluster.SASL.User, cluster.SASL.Password
			}
			break
		}
	}
	return options
}
