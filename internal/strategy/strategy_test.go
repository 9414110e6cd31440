package strategy

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMissing(t *testing.T) {
	for _, name := range WithinRoom() {
		assert.Equal(t, None, Missing(name, Given{}), name)
	}
	assert.Equal(t, Queues, Missing(Config, Given{Rooms: true}))
	assert.Equal(t, Rooms, Missing(Room, Given{OwnRoom: true, QueueRooms: true}))
	assert.Equal(t, OwnRoom, Missing(Nearby, Given{Rooms: true, QueueRooms: true}))
	assert.Equal(t, QueueRooms, Missing(Nearby, Given{OwnRoom: true}))
	assert.Equal(t, None, Missing(Room, Given{Rooms: true, QueueRooms: true}))
}
