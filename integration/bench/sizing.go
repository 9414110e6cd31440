//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"tailrace/integration/servers"
)

// sizing gives what a change costs each part of a pipeline on Kafka. The source and the indexer take the backlog one
// after the other, so that Kafka's own cost can be told apart for writing and for reading.
func (b *bench) sizing(s sharedShop) {
	cluster := must(servers.StartKafka(servers.KafkaOptions{}))
	defer cluster.Close()
	r := b.raceOn(s, true)
	defer r.close()
	c := b.tailrace("kafka", r.shop, r.sink, fmt.Sprintf("queue: {kafka: {brokers: [%q]}}", cluster.Brokers[0]))
	r.enter(c)
	r.deliver(c, "copy", loaded) // warms Kafka and the engine too
	r.awaitBacklog()
	r.settle()
	changes, node := float64(r.shop.rows), cluster.Nodes[0].PID()
	show := func(what string, total float64) { fmt.Printf("%-46s %8.1f\n", what, total/changes) }
	fmt.Printf("\nOn Kafka, for each of %d changes\n", r.shop.rows)

	kafkaCPU, stored := cpuOf(node), storedBytes(cluster)
	source, began := launch(c.dir, slices.Concat(c.command("drain"), []string{"--role", "source"})), time.Now()
	for appended := 0; appended < r.shop.rows; time.Sleep(200 * time.Millisecond) {
		status := exec.Command(b.binary, "status", "--json")
		status.Dir = c.dir
		printed, _ := status.Output() // it may be starting
		appended = number(bytes.Join(bytes.Fields(printed), nil), `"changes":`)
		check(source.Process.Signal(syscall.Signal(0))) // it still runs
	}
	show("source, µs of CPU", source.cpu())
	show("source, µs on the clock", float64(time.Since(began).Microseconds()))
	show("Kafka while it is written to, µs of CPU", cpuOf(node)-kafkaCPU)
	show("Kafka, bytes stored", float64(storedBytes(cluster)-stored))
	source.stop()

	engineCPU := func() float64 {
		return 1000 * float64(number(must(b.search.Call(http.MethodGet, "/_nodes/stats/process", "")), `"total_in_millis":`))
	}
	t, before := r.sink.expect(backlog, r.shop.rows), engineCPU()
	kafkaCPU = cpuOf(node)
	indexer := launch(c.dir, slices.Concat(c.command("drain"), []string{"--role", "indexer"}))
	defer indexer.stop()
	indexer.await(t.done)
	show("indexer, µs of CPU", indexer.cpu())
	show("Kafka while it is read, µs of CPU", cpuOf(node)-kafkaCPU)
	r.settle()
	show("engine, merges included, µs of CPU", engineCPU()-before)
	fmt.Printf("The indexer took %.0f MiB of memory at most.\n", indexer.peakMiB)
}

func storedBytes(cluster *servers.KafkaCluster) (total int64) {
	client := must(kgo.NewClient(kgo.SeedBrokers(cluster.Brokers...)))
	defer client.Close()
	for _, dirs := range must(kadm.NewClient(client).DescribeAllLogDirs(context.Background(), nil)) {
		total += dirs.Size()
	}
	return total
}
