// Package strategy names the ways to share a topic's queues among consumers, and the settings that each one needs.
// The configuration and the broker both check a consumer against it, and each words its own errors.
package strategy

import "time"

// The bounds of a consumer's lease, which in the mode pop is its invisible time.
const (
	MinLease = 500 * time.Millisecond
	MaxLease = 12 * time.Hour
)

// The strategies, by the names that users give.
const (
	Average = "average"
	Circle  = "circle"
	Config  = "config"
	Room    = "room"
	Nearby  = "nearby"
	Hash    = "hash"
)

// The number of points that a consumer has on the ring of Hash.
const (
	DefaultVirtualNodes = 10
	MaxVirtualNodes     = 1000
)

// All lists the strategies. The first is the default.
func All() []string { return []string{Average, Circle, Config, Room, Nearby, Hash} }

// WithinRoom lists the strategies that Nearby can use inside one room. The first is the default.
func WithinRoom() []string { return []string{Average, Circle, Hash} }

// A Setting is something that only some strategies need.
type Setting int

// The settings. None is what Missing returns if all are given.
const (
	None       Setting = iota
	Queues             // the queues of this consumer
	Rooms              // the rooms whose queues the group takes
	OwnRoom            // the room of this consumer
	QueueRooms         // the room of each queue
)

// Given says which settings a consumer has.
type Given struct{ Queues, Rooms, OwnRoom, QueueRooms bool }

// Missing returns the first setting that a strategy needs and is not given.
func Missing(strategy string, given Given) Setting {
	switch {
	case strategy == Config && !given.Queues:
		return Queues
	case strategy == Room && !given.Rooms:
		return Rooms
	case strategy == Nearby && !given.OwnRoom:
		return OwnRoom
	case (strategy == Room || strategy == Nearby) && !given.QueueRooms:
		return QueueRooms
	}
	return None
}
