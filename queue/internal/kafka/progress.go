package kafka

import (
	"encoding/base64"
	"fmt"
	"strings"

	"tailrace/queue/internal/offsets"
	"tailrace/queue/internal/record"
)

// window bounds how far beyond the first unfinished message a partition is delivered. A bit for each offset then fits
// the 4 KiB of metadata that Kafka keeps with a commit.
const window = 20 << 10

// progress is what a commit says of one partition: Kafka's offset is the floor, and its metadata has the rest.
type progress struct {
	birth     string
	finished  offsets.Set
	pulled    int64
	throttled bool
	state     int64 // how far the consumer had read the state, which holds what it parked
	since     int64 // no unfinished message is older, in Unix milliseconds
	// moved is set if an operator has put the offset there, perhaps past messages that nobody has finished.
	moved bool
}

func (p *progress) metadata() string {
	floor := p.finished.Floor
	// The lengths of the unfinished and finished stretches in turn, or a bitmap where that is shorter.
	runs, bits, at := []byte{'r'}, []byte{'b'}, floor
	for end := floor + window; p.finished.Beyond() > 0; {
		open := p.finished.Unfinished(at, end)
		if open.To >= end {
			break
		}
		done := min(p.finished.Unfinished(open.To, end).From, end)
		runs = record.AppendInts(runs, open.To-at, done-open.To)
		for bit := open.To - floor; bit < done-floor; bit++ {
			for int64(len(bits)) <= 1+bit/8 {
				bits = append(bits, 0)
			}
			bits[1+bit/8] |= 1 << (bit % 8)
		}
		at = done
	}
	if len(bits) < len(runs) {
		runs = bits
	}
	return fmt.Sprintf("%c %s %d %t %d %d %s", format, p.birth, p.pulled, p.throttled, p.state, p.since, base64.RawStdEncoding.EncodeToString(runs))
}

// readProgress gives a group's progress in a partition. An offset without our metadata was set by an operator.
func readProgress(group groupEntry, queue int, offset int64, metadata string) (progress, error) {
	p := progress{birth: group.Birth, finished: offsets.Set{Floor: offset}, pulled: offset, since: group.Since.UnixMilli(), moved: metadata == ""}
	var encoded string
	if offset >= 0 && metadata != "" {
		if metadata[0] != format {
			return p, record.Newer("commit in Kafka", metadata[0]-'0', format-'0')
		}
		if _, err := fmt.Fscan(strings.NewReader(metadata[1:]), &p.birth, &p.pulled, &p.throttled, &p.state, &p.since, &encoded); err != nil {
			return p, fmt.Errorf("the metadata of a commit is malformed: %w", err)
		}
	}
	if offset < 0 || p.birth != group.Birth {
		return progress{birth: group.Birth, finished: offsets.Set{Floor: group.Start[queue]}, pulled: group.Start[queue], since: group.Since.UnixMilli()}, nil
	}
	beyond, err := base64.RawStdEncoding.DecodeString(encoded)
	switch {
	case err != nil || len(beyond) == 0:
	case beyond[0] == 'b':
		for bit := range int64(len(beyond)-1) * 8 {
			if beyond[1+bit/8]&(1<<(bit%8)) != 0 {
				p.finished.Add(offset+bit, offset+bit+1)
			}
		}
	default:
		for fields := (record.Fields{Rest: beyond[1:]}); len(fields.Rest) > 0 && !fields.Bad; {
			from := offset + min(window, max(0, fields.Int()))
			offset = from + min(window, max(0, fields.Int()))
			p.finished.Add(from, offset)
		}
	}
	return p, err
}
