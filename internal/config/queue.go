package config

import (
	"cmp"
	"net"
	"regexp"
	"strings"
	"time"
)

const maxQueues = 1024

// maxNameLength leaves room in Kafka's 249 characters for the longest topic.
const maxNameLength = 48

var notInName = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

func (r *reader) queue(n *node, database string) Queue {
	r.section(n, "flush", "transient_pool", "max_disk", "queues", "retention", "url", "tls", "kafka", "clusters", "name", "advertise")
	queue := Queue{
		SyncFlush:     r.choice(n.get("flush"), "async", "sync") == "sync",
		TransientPool: r.boolean(n.get("transient_pool"), true),
		MaxDisk:       r.size(n.get("max_disk"), 20<<30),
		Queues:        r.integer(n.get("queues"), 8, 1, maxQueues),
		Retention:     r.duration(n.get("retention"), 72*time.Hour, time.Second),
		TLS:           r.clientTLS(n.get("tls")),
		Kafka:         r.kafka(n.get("kafka"), "queue.kafka"),
		Name:          r.text(n.get("name")),
	}
	if len(queue.Name) > maxNameLength || notInName.MatchString(queue.Name) {
		r.failf(n.get("name"), "queue.name may hold only letters, digits, _ and -, and at most %d of them", maxNameLength)
	} else if queue.Name == "" {
		name := notInName.ReplaceAllString("tailrace-"+database, "_")
		queue.Name = name[:min(len(name), maxNameLength)]
	}
	for _, each := range r.list(n.get("clusters")) {
		if cluster := r.kafka(each, "queue.clusters"); cluster != nil {
			queue.Clusters = append(queue.Clusters, *cluster)
		}
	}
	if own := r.tailraceURL(n.get("advertise")); own != nil {
		queue.Advertise = own.String()
	}
	if remote := r.tailraceURL(n.get("url")); remote != nil {
		queue.URL = remote.String()
		r.requireHTTPS(n.get("url"), remote, queue.TLS)
	} else if queue.TLS != nil && queue.Kafka != nil && queue.Kafka.TLS == nil {
		r.failf(n.get("tls"), "queue.tls is for queue.url; for Kafka, move it to queue.kafka.tls")
	}
	return queue
}

func (r *reader) kafka(n *node, path string) *Kafka {
	if r.section(n, "brokers", "tls", "sasl") == nil {
		return nil
	}
	kafka := &Kafka{TLS: r.clientTLS(n.get("tls"))}
	for _, broker := range r.words(n.get("brokers")) {
		if host, port, err := net.SplitHostPort(broker.text); err != nil || host == "" || !validPort(port, 1) {
			r.failf(broker, "each of %s.brokers must be host:port, such as k1:9092", path)
		}
		kafka.Brokers = append(kafka.Brokers, broker.text)
	}
	if kafka.Brokers == nil {
		r.failf(n, `%s needs brokers, such as brokers: ["k1:9092"]`, path)
	}
	if sasl := r.section(n.get("sasl"), "mechanism", "user", "password", "password_file"); sasl != nil {
		kafka.SASL = &SASL{
			Mechanism: r.choice(sasl.get("mechanism"), "plain", "scram-sha-256", "scram-sha-512"),
			User:      r.required(sasl, "user", "tailrace"),
			Password:  r.setting(sasl, "password", nil, ""),
		}
		if kafka.SASL.Password == "" {
			r.failf(sasl, "%s.sasl needs password or password_file", path)
		}
	}
	return kafka
}

func (r *reader) consumer(n *node, queue Queue) Consumer {
	r.section(n, "mode", "allocate", "queues", "room", "rooms", "queue_rooms", "within", "virtual_nodes", "invisible_time", "rate")
	consumer := Consumer{
		Mode:          r.choice(n.get("mode"), "push", "pop"),
		Allocate:      r.choice(n.get("allocate"), "average", "circle", "config", "room", "nearby", "hash"),
		Room:          r.text(n.get("room")),
		Rooms:         r.names(n.get("rooms")),
		Within:        r.choice(n.get("within"), "average", "circle", "hash"),
		VirtualNodes:  r.integer(n.get("virtual_nodes"), 10, 1, 1000),
		InvisibleTime: r.duration(n.get("invisible_time"), 15*time.Second, 100*time.Millisecond),
		Rate:          r.integer(n.get("rate"), 0, 0, unbounded),
	}
	for _, word := range r.words(n.get("queues")) {
		consumer.Queues = append(consumer.Queues, r.integer(word, 0, 0, maxQueues-1))
	}
	for _, item := range r.list(n.get("queue_rooms")) { // not words, which refuses a name that is repeated
		for room := range strings.SplitSeq(r.text(item), ",") {
			if consumer.QueueRooms = append(consumer.QueueRooms, strings.TrimSpace(room)); strings.TrimSpace(room) == "" {
				r.failf(item, "consumer.queue_rooms has an empty entry; give each queue a room")
			}
		}
	}
	switch allocate := n.get("allocate"); {
	case queue.Kafka != nil && consumer.Mode == "pop":
		r.failf(n.get("mode"), "consumer.mode: pop needs the embedded broker; remove it or queue.kafka")
	case queue.Kafka != nil && consumer.Allocate != "average":
		r.failf(allocate, "consumer.allocate: %s needs the embedded broker, since Kafka assigns its own partitions; remove it or queue.kafka", consumer.Allocate)
	case consumer.Allocate == "config" && consumer.Queues == nil:
		r.failf(allocate, "consumer.allocate: config needs consumer.queues, such as queues: [0, 1]")
	case consumer.Allocate == "room" && consumer.Rooms == nil:
		r.failf(allocate, "consumer.allocate: room needs consumer.rooms, such as rooms: [east]")
	case consumer.Allocate == "nearby" && consumer.Room == "":
		r.failf(cmp.Or(n.get("room"), allocate), "consumer.allocate: nearby needs consumer.room, such as room: east")
	case (consumer.Allocate == "room" || consumer.Allocate == "nearby") && consumer.QueueRooms == nil:
		r.failf(allocate, "consumer.allocate: %s needs consumer.queue_rooms, the room of each queue, such as queue_rooms: [east, west]", consumer.Allocate)
	}
	return consumer
}
