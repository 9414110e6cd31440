//go:build linux

package main

import (
	"fmt"
	"os"
	"time"

	"tailrace/integration/servers"
)

// idleOnKafka has an index for each of 200 tables, in one process that is both the source and the indexer.
func (b *bench) idleOnKafka() {
	cluster := &servers.KafkaCluster{Brokers: []string{os.Getenv(servers.EnvKafka)}}
	if cluster.Brokers[0] == "" {
		cluster = must(servers.StartKafka(servers.KafkaOptions{}))
		defer cluster.Close()
	}
	const brokers = "TAILRACE_KAFKA_BROKERS"
	check(os.Setenv(brokers, cluster.Brokers[0]))
	defer func() { check(os.Unsetenv(brokers)) }()

	b.withTables(200, false, func(p *process, _ time.Duration) {
		time.Sleep(15 * time.Second) // what the copies left is still being tidied
		defer b.profile(p, "idle on Kafka")()
		cpu, began, connections := p.cpu(), time.Now(), 0
		for range 30 {
			time.Sleep(time.Second)
			connections = max(connections, must(cluster.ConnectionsFrom(p.Process.Pid)))
		}
		fmt.Printf("\nIdle on Kafka with 200 tables: %.0f MiB of memory\n", p.memoryMiB())
		atMost("connections to Kafka", float64(connections), 1, 49)
		atMost("percent of a core", 100*(p.cpu()-cpu), float64(time.Since(began).Microseconds()), 5)
	})
}
