//go:build linux

package main

import (
	"fmt"

	"tailrace/integration/servers"
)

// pipeline measures each program's own cost.
func (b *bench) pipeline(s sharedShop) {
	r := b.raceOn(s, false)
	defer r.close()
	r.enter(b.tailrace("tailrace", r.shop, r.sink, ""))
	r.enter(b.peersOf(r.shop, r.sink.URL)...)
	all := append(r.copyAndDrain(), r.latencies()...)
	all.print(fmt.Sprintf("Bulk requests acknowledged at once, %d rows", b.rows))
	if b.chart != "" {
		all.drawChart(b.chart)
	}

	copied, drained := all.of("copy", "tailrace"), all.of("drain", "tailrace")
	debezium, canal := all.of("drain", "debezium"), all.of("drain", "canal")
	faster := debezium
	if canal.rate > debezium.rate {
		faster = canal
	}
	atLeast("drain, to the faster peer's rate", drained.rate, faster.rate, 4)
	atMost("drain, to that peer's CPU", drained.cpu, faster.cpu, 1.0/4)
	atLeast("copy, to Debezium's rate", copied.rate, all.of("copy", "debezium").rate, 3)
	atMost("copy, to Debezium's memory", copied.memory, all.of("copy", "debezium").memory, 1.0/3)
	atMost("drain, to the smaller peer's memory", drained.memory, min(debezium.memory, canal.memory), 1.0/3)
	if theirs := all.of("latency", "canal").p99; theirs > 0 {
		atLeast("latency, Canal's p99 to ours", theirs, all.of("latency", "tailrace").p99, 1)
	}
}

// engine measures how much of the engine's own rate each program reaches. That rate drifts as Java warms up and with
// the machine, so Tailrace and the engine alone take turns, and each turn is compared with its neighbour.
func (b *bench) engine(s sharedShop) {
	r := b.raceOn(s, true)
	defer r.close()
	for _, shape := range []bulkShape{smallBulks, largeBulks} {
		c := b.engineAlone("warm-up", shape)
		r.createIndex(c)
		r.deliver(c, "copy", loaded)
		r.retire(c)
	}
	r.enter(b.engineAlone("warm-up", smallBulks)) // this one also drains, which warms the code that replaces documents
	r.enter(b.peersOf(r.shop, r.sink.URL)...)
	turns := []bulkShape{smallBulks, largeBulks, smallBulks}
	for turn, shape := range turns {
		r.enter(b.tailrace(fmt.Sprint("tailrace ", turn+1), r.shop, r.sink, ""), b.engineAlone(fmt.Sprint("engine alone ", turn+1), shape))
	}
	all := r.copyAndDrain()
	all.print(fmt.Sprintf("Into the engine, %d rows", r.shop.rows))
	for _, phase := range []string{"copy", "drain"} {
		for turn := 1; turn <= len(turns); turn++ {
			atLeast(fmt.Sprintf("%s %d, to the engine alone", phase, turn),
				all.of(phase, fmt.Sprint("tailrace ", turn)).rate, all.of(phase, fmt.Sprint("engine alone ", turn)).rate, 0.8)
		}
	}
}

// kafka shares the cores with one Kafka node, whose own CPU and memory are not counted.
func (b *bench) kafka(s sharedShop) {
	cluster := must(servers.StartKafka(servers.KafkaOptions{}))
	defer cluster.Close()
	r := b.raceOn(s, false)
	defer r.close()
	r.enter(b.tailrace("embedded broker", r.shop, r.sink, ""))
	r.enter(b.tailrace("kafka", r.shop, r.sink, fmt.Sprintf("queue: {kafka: {brokers: [%q]}}", cluster.Brokers[0])))
	all := append(r.copyAndDrain(), r.latencies()...)
	all.print(fmt.Sprintf("Both queues, bulk requests acknowledged at once, %d rows", r.shop.rows))
	atLeast("drain on Kafka, to the embedded broker's rate", all.of("drain", "kafka").rate, all.of("drain", "embedded broker").rate, 0.33)
}

// growth compares a tenth of the rows with all of them, and with rows ten times as wide.
func (b *bench) growth(s sharedShop) {
	var all results
	measure := func(name string, r *race) {
		defer r.close()
		r.enter(b.tailrace(name, r.shop, r.sink, ""))
		all = append(all, r.copyAndDrain()...)
	}
	measure("all", b.raceOn(s, false))
	measure("a tenth", b.newRace(b.rows/10, usualWords, false))
	measure("a tenth, wide", b.newRace(b.rows/10, wideWords, false))
	all.print(fmt.Sprintf("Growth, up to %d rows", b.rows))
	for _, phase := range []string{"copy", "drain"} {
		small := all.of(phase, "a tenth")
		for _, who := range []string{"all", "a tenth, wide"} {
			large := all.of(phase, who)
			times := map[string]float64{"all": 10, "a tenth, wide": 1}[who] * small.rate / large.rate
			fmt.Printf("%s, %s: ten times the bytes take %.1f times the time and %.2f times the memory\n", phase, who, times, large.memory/small.memory)
		}
	}
}
