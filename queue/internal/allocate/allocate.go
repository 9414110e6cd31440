// Package allocate holds the six strategies that share a topic's queues among a group's consumers. The broker runs
// one for the whole group, so no two consumers can hold different views.
package allocate

import (
	"cmp"
	"crypto/md5"
	"encoding/binary"
	"fmt"
	"slices"

	"tailrace/internal/strategy"
	"tailrace/queue/internal/record"
)

// The strategies, by the names that users give.
const (
	Average = strategy.Average
	Circle  = strategy.Circle
	Config  = strategy.Config
	Room    = strategy.Room
	Nearby  = strategy.Nearby
	Hash    = strategy.Hash
)

// Nobody is the owner of a queue that no consumer gets.
const Nobody = -1

const (
	defaultVirtualNodes = strategy.DefaultVirtualNodes
	maxVirtualNodes     = strategy.MaxVirtualNodes
	maxListed           = 1024
)

// Settings are what one consumer asks for. Queues and Room speak for that consumer, the rest for its group.
type Settings struct {
	Strategy     string   `json:"strategy,omitempty"`
	Queues       []int    `json:"queues,omitempty"`
	Room         string   `json:"room,omitempty"`
	Rooms        []string `json:"rooms,omitempty"`
	QueueRooms   []string `json:"queue_rooms,omitempty"`
	Within       string   `json:"within,omitempty"`
	VirtualNodes int      `json:"virtual_nodes,omitempty"`
}

// Check names what a strategy lacks.
func (s Settings) Check() error {
	missing := strategy.Missing(s.Strategy, strategy.Given{
		Queues: len(s.Queues) > 0 && slices.Min(s.Queues) >= 0, Rooms: len(s.Rooms) > 0, OwnRoom: s.Room != "", QueueRooms: len(s.QueueRooms) > 0,
	})
	switch {
	case s.Strategy != "" && !slices.Contains(strategy.All(), s.Strategy):
		return record.Invalid("no strategy is called %q; use average, circle, config, room, nearby or hash", s.Strategy)
	case s.Within != "" && !slices.Contains(strategy.WithinRoom(), s.Within):
		return record.Invalid("within a room, queues are shared by average, circle or hash, not %q", s.Within)
	case s.VirtualNodes < 0 || s.VirtualNodes > maxVirtualNodes:
		return record.Invalid("a consumer has 1 to %d virtual nodes, not %d", maxVirtualNodes, s.VirtualNodes)
	case max(len(s.Queues), len(s.Rooms), len(s.QueueRooms)) > maxListed:
		return record.Invalid("a list of queues or rooms has %d entries at most", maxListed)
	case slices.Contains(s.Rooms, "") || slices.Contains(s.QueueRooms, ""):
		return record.Invalid("a room needs a name")
	case missing == strategy.Queues:
		return record.Invalid("the strategy config needs the numbers of this consumer's queues")
	case missing == strategy.QueueRooms:
		return record.Invalid("the strategy %s needs the room of each queue", s.Strategy)
	case missing == strategy.Rooms:
		return record.Invalid("the strategy room needs the rooms whose queues the group takes")
	case missing == strategy.OwnRoom:
		return record.Invalid("the strategy nearby needs this consumer's room")
	}
	return nil
}

// roomOf repeats the list, so that queues added later have a room too.
func (s Settings) roomOf(queue int) string { return s.QueueRooms[queue%len(s.QueueRooms)] }

// A Consumer is a member of the group.
type Consumer struct {
	Name string
	Settings
}

// Owners returns, for each queue, the index of its consumer or Nobody. The consumers are sorted by name, and the
// group's settings have passed Check.
func Owners(group Settings, topic string, queues int, consumers []Consumer) []int {
	p := plan{group, topic, consumers, slices.Repeat([]int{Nobody}, queues)}
	all, everyone := numbers(queues), numbers(len(consumers))
	switch {
	case len(consumers) == 0:
	case group.Strategy == Config:
		p.byConfig()
	case group.Strategy == Room:
		p.byRoom(keep(all, func(queue int) bool { return slices.Contains(group.Rooms, group.roomOf(queue)) }))
	case group.Strategy == Nearby:
		p.nearby(all, everyone)
	default:
		p.share(group.Strategy, all, everyone)
	}
	return p.owners
}

type plan struct {
	Settings
	topic     string
	consumers []Consumer
	owners    []int
}

func (p plan) share(by string, queues, among []int) {
	switch by {
	case Circle:
		for i, queue := range queues {
			p.owners[queue] = among[i%len(among)]
		}
	case Hash:
		p.byHash(queues, among)
	default:
		for i, consumer := range among {
			left := len(among) - i
			block := (len(queues) + left - 1) / left
			for _, queue := range queues[:block] {
				p.owners[queue] = consumer
			}
			queues = queues[block:]
		}
	}
}

// byConfig gives a queue that several consumers list to the first of them.
func (p plan) byConfig() {
	for i, consumer := range slices.Backward(p.consumers) {
		for _, queue := range consumer.Queues {
			if queue >= 0 && queue < len(p.owners) {
				p.owners[queue] = i
			}
		}
	}
}

func (p plan) byRoom(queues []int) {
	everyone := numbers(len(p.consumers))
	even := len(queues) - len(queues)%len(everyone)
	p.share(Average, queues[:even], everyone)
	p.share(Circle, queues[even:], everyone)
}

func (p plan) nearby(queues, everyone []int) {
	for _, room := range slices.Compact(slices.Sorted(slices.Values(p.QueueRooms))) {
		among := keep(everyone, func(i int) bool { return p.consumers[i].Room == room })
		if len(among) == 0 {
			among = everyone
		}
		p.share(p.Within, keep(queues, func(queue int) bool { return p.roomOf(queue) == room }), among)
	}
}

func (p plan) byHash(queues, among []int) {
	type point struct {
		hash     uint32
		consumer int
	}
	var ring []point
	for _, consumer := range among {
		for node := range cmp.Or(p.VirtualNodes, defaultVirtualNodes) {
			ring = append(ring, point{ringHash(p.consumers[consumer].Name, node), consumer})
		}
	}
	slices.SortStableFunc(ring, func(a, b point) int { return cmp.Compare(a.hash, b.hash) })
	for _, queue := range queues {
		at, _ := slices.BinarySearchFunc(ring, ringHash(p.topic+"/queue", queue), func(p point, hash uint32) int { return cmp.Compare(p.hash, hash) })
		p.owners[queue] = ring[at%len(ring)].consumer
	}
}

func ringHash(name string, number int) uint32 {
	sum := md5.Sum(fmt.Appendf(nil, "%s-%d", name, number))
	return binary.BigEndian.Uint32(sum[:])
}

func numbers(count int) []int {
	list := make([]int, count)
	for i := range list {
		list[i] = i
	}
	return list
}

func keep(list []int, wanted func(int) bool) []int {
	return slices.DeleteFunc(slices.Clone(list), func(item int) bool { return !wanted(item) })
}
