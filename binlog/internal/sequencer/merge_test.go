package sequencer

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestARowOfAPageNeverFollowsANewerRecord(t *testing.T) {
	key, parents := []byte("7"), []byte(`"aa:1","bb:2"`)
	for name, c := range map[string]struct {
		meanwhile           func(*Topic)
		rereading, keysOnly bool
		want                verdict
	}{
		"another key changed":         {meanwhile: func(t *Topic) { t.noteWrite([]byte("8"), writtenToAll) }, want: appendRow},
		"the stream wrote the key":    {meanwhile: func(t *Topic) { t.noteWrite(key, writtenToAll) }, want: dropRow},
		"a copy meets another copy":   {meanwhile: func(t *Topic) { t.noteWrite(key, writtenToOne) }, want: appendRow},
		"a re-read meets a copy":      {meanwhile: func(t *Topic) { t.noteWrite(key, writtenToOne) }, rereading: true, want: readAgain},
		"its parent cascaded":         {meanwhile: func(t *Topic) { t.noteCascade("bb:2") }, want: readAgain},
		"another parent cascaded":     {meanwhile: func(t *Topic) { t.noteCascade("bb:3") }, want: appendRow},
		"a key alone cannot be stale": {meanwhile: func(t *Topic) { t.noteCascade("bb:2") }, keysOnly: true, want: appendRow},
	} {
		w := &Window{rereading: c.rereading, written: map[string]writeKind{}, cascades: map[string]bool{}}
		c.meanwhile(&Topic{windows: []*Window{w}})
		assert.Equal(t, c.want, w.judge(key, parents, c.keysOnly), name)
	}
}

func TestAnOverfullWindowIsInvalidated(t *testing.T) {
	w := &Window{written: map[string]writeKind{}}
	topic := &Topic{windows: []*Window{w}}
	for i := range maxWindowKeys + 10 {
		topic.noteWrite([]byte(strconv.Itoa(i)), writtenToAll)
	}
	assert.True(t, w.invalidated)
	assert.Len(t, w.written, maxWindowKeys+1)
}
