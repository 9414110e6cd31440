package promises

// Writes checks Forward on the writes that the engine applies.
type Writes struct {
	documents map[documentKey]*written
	sources   sources
}

type documentKey struct{ index, id string }

type written struct {
	stamps  map[string]int64 // the highest so far, for each row that the document has held
	deleted bool
}

// NewWrites makes a Writes that has seen none.
func NewWrites() *Writes {
	return &Writes{documents: map[documentKey]*written{}, sources: sources{}}
}

// Add checks one write to a physical index against the earlier ones. The text is nil for a delete.
func (w *Writes) Add(index, id string, text []byte) error {
	key := documentKey{index, id}
	before := w.documents[key]
	if before == nil {
		before = &written{stamps: map[string]int64{}}
		w.documents[key] = before
	}
	if text == nil {
		before.deleted = true
		return nil
	}
	stamps := w.sources.parse(text).stamps
	if highest, existed := before.stamps[""]; existed && before.deleted && stamps[""] <= highest {
		return broken("Forward", "%s/%s was deleted after stamp %d, and has come back as %s", index, id, highest, text)
	}
	before.deleted = false
	for row, stamp := range stamps {
		if stamp < before.stamps[row] {
			return broken("Forward", "%s/%s%s has gone from stamp %d back to %d: %s", index, id, row, before.stamps[row], stamp, text)
		}
		before.stamps[row] = stamp
	}
	return nil
}
