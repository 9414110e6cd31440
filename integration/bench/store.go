//go:build linux

package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// store runs the queue's own benchmarks beside RocketMQ's store, on one workload.
func (b *bench) store() {
	java := b.compile("rocketmq", []string{"RocketStore"}, "org.apache.rocketmq:rocketmq-store:5.5.1")
	var all results
	for _, pool := range []string{"false", "true"} {
		log.Printf("store: pool %s", pool)
		dir := must(os.MkdirTemp(b.dir, ""))
		// RocketMQ's store listens on every interface, so it gets a network of its own.
		printed := output(exec.Command("unshare", slices.Concat(
			[]string{"--user", "--map-root-user", "--net", "sh", "-c", `ip link set lo up && exec "$@"`, "-"}, java,
			strings.Fields("-Xmx2g -XX:MaxDirectMemorySize=4g --add-opens java.base/java.nio=ALL-UNNAMED"+
				" --add-opens java.base/sun.nio.ch=ALL-UNNAMED --add-opens java.base/jdk.internal.misc=ALL-UNNAMED"),
			[]string{"-Duser.home=" + dir, "RocketStore", dir + "/store", pool})...))
		check(os.RemoveAll(dir))
		all = append(all, storeResult("single", "rocketmq, pool "+pool, printed, printed))

		latency := goBenchmark("./queue", "^BenchmarkLatency$/pool="+pool, "5000x")
		throughput := func(batch string) string {
			return goBenchmark("./queue", "^BenchmarkThroughput$/pool="+pool+"/batch="+batch+"$", "2000000x")
		}
		all = append(all, storeResult("single", "tailrace, pool "+pool, throughput("1"), latency),
			result{phase: "batches", who: "tailrace, pool " + pool, rate: figure(throughput("1000"), "messages/s")})
	}
	all.print("The broker alone, messages of 512 bytes")
	best := max(all.of("single", "rocketmq, pool false").rate, all.of("single", "rocketmq, pool true").rate)
	atLeast("single appends, to RocketMQ's best rate", all.of("single", "tailrace, pool true").rate, best, 2)
	atLeast("batches, to RocketMQ's best rate", all.of("batches", "tailrace, pool true").rate, best, 5)
	atMost("p99 with the pool, to RocketMQ's without", all.of("single", "tailrace, pool true").p99, all.of("single", "rocketmq, pool false").p99, 1)
}

func storeResult(phase, who, throughput, latency string) result {
	return result{phase: phase, who: who, rate: figure(throughput, "messages/s"), p50: figure(latency, "p50-µs") / 1000, p99: figure(latency, "p99-µs") / 1000}
}

// brokerGrowth has ten times the consumers, then 2,000 topics, and then a log of 10 GiB.
func (*bench) brokerGrowth() {
	fmt.Println("\nThe broker as it grows")
	printBenchmarks(goBenchmark("./queue", "^BenchmarkConsumers$", "1000000x"))
	printBenchmarks(goBenchmark("./queue", "^BenchmarkIdle$", "2x"))
	printBenchmarks(goBenchmark("./queue", "^BenchmarkBacklog$", "1x", "-backlog", "10"))
}

func printBenchmarks(printed string) {
	for line := range strings.Lines(printed) {
		if strings.HasPrefix(line, "Benchmark") {
			fmt.Println(strings.Join(strings.Fields(line), " "))
		}
	}
}

func goBenchmark(pkg, pattern, times string, flags ...string) string {
	return output(exec.Command("go", append([]string{"test", "-run", "^$", "-bench", pattern, "-benchtime", times, "-timeout", "1h", pkg}, flags...)...))
}

// figure finds the number before a unit, as Go's benchmarks print them.
func figure(printed, unit string) float64 {
	found := regexp.MustCompile(`([\d.]+) ` + unit).FindStringSubmatch(printed)
	if found == nil {
		panic("no " + unit + " in:\n" + printed)
	}
	return must(strconv.ParseFloat(found[1], 64))
}
