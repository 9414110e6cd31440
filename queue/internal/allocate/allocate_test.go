package allocate

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func named(count int) (consumers []Consumer) {
	for i := range count {
		consumers = append(consumers, Consumer{Name: fmt.Sprint("c", i)})
	}
	return consumers
}

// shares writes each of three consumers' queues, as in "0,1 / 2 / none".
func shares(owners []int) string {
	cells := make([]string, 3)
	for queue, owner := range owners {
		if owner != Nobody {
			cells[owner] += fmt.Sprint(",", queue)
		}
	}
	for i, cell := range cells {
		if cells[i] = strings.TrimPrefix(cell, ","); cell == "" {
			cells[i] = "none"
		}
	}
	return strings.Join(cells, " / ")
}

func TestSharesAreRocketMQs(t *testing.T) {
	for queues, wanted := range map[int][3]string{
		4: {"0,1 / 2 / 3", "0,3 / 1 / 2", "0,3 / 1 / 2"},
		8: {"0,1,2 / 3,4,5 / 6,7", "0,3,6 / 1,4,7 / 2,5", "0,1,6 / 2,3,7 / 4,5"},
		2: {"0 / 1 / none", "0 / 1 / none", "0 / 1 / none"},
	} {
		for i, strategy := range []string{Average, Circle, Room} {
			settings := Settings{Strategy: strategy, Rooms: []string{"A"}, QueueRooms: []string{"A"}}
			require.Equal(t, wanted[i], shares(Owners(settings, "T", queues, named(3))), "%s of %d", strategy, queues)
		}
	}
	consumers := named(3)
	consumers[0].Room, consumers[1].Room, consumers[2].Room = "A", "A", "B"
	nearby := Settings{Strategy: Nearby, QueueRooms: strings.Split("AABBCC", "")}
	require.Equal(t, "0,4 / 1,5 / 2,3", shares(Owners(nearby, "T", 6, consumers)))
}

func TestEachEligibleQueueHasAnOwnerThatMayHaveIt(t *testing.T) {
	room := rapid.SampledFrom([]string{"A", "B", "C"})
	rapid.Check(t, func(t *rapid.T) {
		s := Settings{
			Strategy: rapid.SampledFrom([]string{Average, Circle, Config, Room, Nearby, Hash}).Draw(t, "strategy"),
			Within:   rapid.SampledFrom([]string{"", Circle, Hash}).Draw(t, "within"),
			Rooms:    rapid.SliceOfN(room, 1, 2).Draw(t, "rooms"), QueueRooms: rapid.SliceOfN(room, 1, 9).Draw(t, "queue rooms"),
		}
		consumers := named(rapid.IntRange(1, 9).Draw(t, "consumers"))
		for i := range consumers {
			consumers[i].Room, consumers[i].Queues = room.Draw(t, "room"), rapid.SliceOf(rapid.IntRange(0, 40)).Draw(t, "list")
		}
		counts := make([]int, len(consumers))
		for queue, owner := range Owners(s, "T", rapid.IntRange(1, 32).Draw(t, "queues"), consumers) {
			may := func(Consumer) bool { return s.Strategy != Room || slices.Contains(s.Rooms, s.roomOf(queue)) }
			if near := func(c Consumer) bool { return c.Room == s.roomOf(queue) }; s.Strategy == Nearby && slices.ContainsFunc(consumers, near) {
				may = near
			} else if s.Strategy == Config {
				may = func(c Consumer) bool { return slices.Contains(c.Queues, queue) }
			}
			require.Equal(t, slices.ContainsFunc(consumers, may), owner != Nobody)
			if owner != Nobody {
				require.True(t, may(consumers[owner]))
				counts[owner]++
			}
		}
		if s.Strategy == Average || s.Strategy == Circle || s.Strategy == Room {
			require.LessOrEqual(t, slices.Max(counts)-slices.Min(counts), 1)
		}
	})
}

func TestHashMovesQueuesOnlyToANewcomer(t *testing.T) {
	settings := Settings{Strategy: Hash, VirtualNodes: 50}
	before, after, moved := Owners(settings, "T", 200, named(4)), Owners(settings, "T", 200, named(5)), 0
	for queue := range before {
		if before[queue] != after[queue] {
			require.Equal(t, 4, after[queue])
			moved++
		}
	}
	require.InDelta(t, 40, moved, 25)
}
