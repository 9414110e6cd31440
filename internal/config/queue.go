package config

import (
	"cmp"
	"net"
	"regexp"
	"strings"
	"time"

	"tailrace/internal/strategy"
)

const maxQueues = 1024

// maxNameLength leaves room in Kafka's 249 characters for the longest topic.
const maxNameLength = 48

var notInName = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

func readQueue(r *reader, n *node, database string) Queue {
	r.section(n, queueKeys)
	queue := Queue{
		SyncFlush:     r.choice(n.get("flush"), "async", "sync") == "sync",
		TransientPool: r.boolean(n.get("transient_pool"), true),
		MaxDisk:       r.size(n.get("max_disk"), 20<<30),
		Queues:        r.integer(n.get("queues"), 8, 1, maxQueues),
		Retention:     r.duration(n.get("retention"), 72*time.Hour, time.Second),
		TLS:           readClientTLS(r, n.get("tls"), ""),
		Kafka:         readKafka(r, n.get("kafka"), "queue.kafka"),
		Name:          r.text(n.get("name")),
	}
	if len(queue.Name) > maxNameLength || notInName.MatchString(queue.Name) {
		r.failf(n.get("name"), "queue.name may hold only letters, digits, _ and -, and at most %d of them", maxNameLength)
	} else if queue.Name == "" {
		name := notInName.ReplaceAllString("tailrace-"+database, "_")
		queue.Name = name[:min(len(name), maxNameLength)]
	}
	for _, each := range r.list(n.get("clusters")) {
		if cluster := readKafka(r, each, "queue.clusters"); cluster != nil {
			queue.Clusters = append(queue.Clusters, *cluster)
		}
	}
	if own := readTailraceURL(r, n.get("advertise")); own != nil {
		queue.Advertise = own.String()
	}
	if remote := readTailraceURL(r, n.get("url")); remote != nil {
		queue.URL = remote.String()
		requireHTTPS(r, n.get("url"), remote, queue.TLS)
	} else if queue.TLS != nil && queue.Kafka != nil && queue.Kafka.TLS == nil {
		r.failf(n.get("tls"), "queue.tls is for queue.url; for Kafka, move it to queue.kafka.tls")
	}
	return queue
}

func readKafka(r *reader, n *node, path string) *Kafka {
	if r.section(n, kafkaKeys) == nil {
		return nil
	}
	kafka := &Kafka{TLS: readClientTLS(r, n.get("tls"), "")}
	for _, broker := range r.words(n.get("brokers")) {
		if host, port, err := net.SplitHostPort(broker.text); err != nil || host == "" || !validPort(port, 1) {
			r.failf(broker, "each of %s.brokers must be host:port, such as k1:9092", path)
		}
		kafka.Brokers = append(kafka.Brokers, broker.text)
	}
	if kafka.Brokers == nil {
		r.failf(n, `%s needs brokers, such as brokers: ["k1:9092"]`, path)
	}
	kafka.SASL = readSASL(r, n.get("sasl"), kafka.TLS != nil)
	return kafka
}

func readConsumer(r *reader, n *node, queue Queue) Consumer {
	r.section(n, consumerKeys)
	consumer := Consumer{
		Mode:          r.choice(n.get("mode"), "push", "pop"),
		Allocate:      r.choice(n.get("allocate"), strategy.All()...),
		Room:          r.text(n.get("room")),
		Rooms:         r.names(n.get("rooms")),
		Within:        r.choice(n.get("within"), strategy.WithinRoom()...),
		VirtualNodes:  r.integer(n.get("virtual_nodes"), strategy.DefaultVirtualNodes, 1, strategy.MaxVirtualNodes),
		InvisibleTime: r.duration(n.get("invisible_time"), 15*time.Second, strategy.MinLease),
		Rate:          r.integer(n.get("rate"), 0, 0, unbounded),
	}
	if consumer.InvisibleTime > strategy.MaxLease {
		r.failf(n.get("invisible_time"), "consumer.invisible_time must be at most %v", strategy.MaxLease)
	}
	for _, word := range r.words(n.get("queues")) {
		consumer.Queues = append(consumer.Queues, r.integer(word, 0, 0, maxQueues-1))
	}
	for _, item := range r.list(n.get("queue_rooms")) { // not words, which refuses a name that is repeated
		for room := range strings.SplitSeq(r.text(item), ",") {
			room = strings.TrimSpace(room)
			consumer.QueueRooms = append(consumer.QueueRooms, room)
			if room == "" {
				r.failf(item, "consumer.queue_rooms has an empty entry; give each queue a room")
			}
		}
	}
	missing := strategy.Missing(consumer.Allocate, strategy.Given{
		Queues: consumer.Queues != nil, Rooms: consumer.Rooms != nil, OwnRoom: consumer.Room != "", QueueRooms: consumer.QueueRooms != nil,
	})
	switch allocate := n.get("allocate"); {
	case queue.Kafka != nil && consumer.Mode == "pop":
		r.failf(n.get("mode"), "consumer.mode: pop needs the embedded broker; remove it or queue.kafka")
	case queue.Kafka != nil && consumer.NeedsEmbeddedBroker():
		r.failf(allocate, "consumer.allocate: %s needs the embedded broker, since Kafka assigns its own partitions; remove it or queue.kafka", consumer.Allocate)
	case missing == strategy.Queues:
		r.failf(allocate, "consumer.allocate: config needs consumer.queues, such as queues: [0, 1]")
	case missing == strategy.Rooms:
		r.failf(allocate, "consumer.allocate: room needs consumer.rooms, such as rooms: [east]")
	case missing == strategy.OwnRoom:
		r.failf(cmp.Or(n.get("room"), allocate), "consumer.allocate: nearby needs consumer.room, such as room: east")
	case missing == strategy.QueueRooms:
		r.failf(allocate, "consumer.allocate: %s needs consumer.queue_rooms, the room of each queue, such as queue_rooms: [east, west]", consumer.Allocate)
	}
	return consumer
}

// NeedsEmbeddedBroker reports whether Kafka lacks the mode or the strategy.
func (c Consumer) NeedsEmbeddedBroker() bool {
	return c.Mode == "pop" || c.Allocate != strategy.Average
}
