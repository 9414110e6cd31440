package record

import (
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"
)

// A Route is what many messages have in common. A frame holds it once.
type Route struct {
	Topic      string
	Tag        string
	Properties map[string]string
}

// TagHash is what a consume queue keeps of a tag.
func TagHash(tag string) uint32 { return uint32(xxhash.Sum64String(tag)) }

func encodeRoute(route *Route) ([]byte, error) {
	texts := []string{route.Topic, route.Tag}
	for _, name := range slices.Sorted(maps.Keys(route.Properties)) {
		texts = append(texts, name, route.Properties[name])
	}
	entry := le.AppendUint32(make([]byte, entryPrefix, 128), TagHash(route.Tag))
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return nil, Invalid("a tag or property for topic %q is not UTF-8", route.Topic)
		}
		entry = AppendBytes(entry, text)
	}
	if len(entry) > MaxRouteBytes {
		return nil, fmt.Errorf("%w: a tag and properties of %d bytes, over the limit of %d", ErrTooLarge, len(entry), MaxRouteBytes)
	}
	closeEntry(entry, KindRoute, len(entry))
	return entry, nil
}

// DecodeRoute verifies and decodes a whole route entry. The result does not point into it.
func DecodeRoute(entry []byte) (*Route, error) {
	var e Entry
	if err := e.Decode(entry, 0); err != nil {
		return nil, err
	}
	if e.Kind != KindRoute {
		return nil, Damaged("a message points to something that is no route")
	}
	var texts []string
	fields := Fields{Rest: e.Value}
	for len(fields.Rest) > 0 {
		texts = append(texts, string(fields.Bytes()))
	}
	if fields.Bad || len(texts) < 2 || len(texts)%2 != 0 {
		return nil, Damaged("a route is incomplete")
	}
	route := &Route{Topic: texts[0], Tag: texts[1]}
	if len(texts) > 2 {
		route.Properties = make(map[string]string, len(texts)/2-1)
	}
	for i := 2; i < len(texts); i += 2 {
		route.Properties[texts[i]] = texts[i+1]
	}
	return route, nil
}

// RouteTagHash returns the hash of the tag from a whole route entry.
func RouteTagHash(entry []byte) uint32 { return le.Uint32(entry[entryPrefix:]) }
