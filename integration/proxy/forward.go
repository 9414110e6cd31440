package proxy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
)

// Backward returns a line for each accepted write that broke the promise Forward. It holds for
// tables in which the field counter never falls and a deleted key is never used again.
func Backward(writes []Write, counter string) []string {
	writes = slices.Clone(writes)
	slices.SortFunc(writes, func(a, b Write) int {
		return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.ID, b.ID), cmp.Compare(a.SeqNo, b.SeqNo))
	})
	var lines []string
	var previous Write
	var previousCount int64
	for _, write := range writes {
		sameKey := write.Index == previous.Index && write.ID == previous.ID
		count, err := write.count(counter)
		switch {
		case write.Delete:
		case err != nil:
			lines = append(lines, fmt.Sprintf("%s was written without a number in %s", write.ID, counter))
		case sameKey && previous.Delete:
			lines = append(lines, fmt.Sprintf("%s came back after its delete, with %s = %d", write.ID, counter, count))
		case sameKey && count < previousCount:
			lines = append(lines, fmt.Sprintf("%s went from %s = %d back to %d", write.ID, counter, previousCount, count))
		}
		previous, previousCount = write, count
	}
	return lines
}

func (w Write) count(field string) (count int64, err error) {
	var fields map[string]json.RawMessage
	if err = json.Unmarshal(w.Source, &fields); err == nil {
		err = json.Unmarshal(fields[field], &count)
	}
	return count, err
}
