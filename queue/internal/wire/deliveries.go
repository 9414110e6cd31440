package wire

import (
	"errors"
	"time"

	"tailrace/queue/internal/record"
)

// DeliveriesType is the media type of deliveries in their binary form, which a client asks for with Accept.
const DeliveriesType = "application/vnd.tailrace.deliveries.v1"

// A Delivery is a run of messages for a member.
type Delivery struct {
	ID       uint64
	Queue    int
	Messages []record.Message
}

// DeliveryJSON is a delivery for a client that does not ask for the binary form.
type DeliveryJSON struct {
	ID       uint64    `json:"delivery"`
	Messages []Message `json:"messages"`
}

// AsJSON shares the deliveries' bytes.
func AsJSON(deliveries []Delivery) []DeliveryJSON {
	list := make([]DeliveryJSON, len(deliveries))
	for i, d := range deliveries {
		list[i].ID = d.ID
		for m := range d.Messages {
			list[i].Messages = append(list[i].Messages, NewMessage(&d.Messages[m], d.Queue))
		}
	}
	return list
}

// EncodeDeliveries spells out each route once, at its first use.
func EncodeDeliveries(deliveries []Delivery) []byte {
	size := 256
	for _, d := range deliveries {
		for i := range d.Messages {
			size += len(d.Messages[i].Key) + len(d.Messages[i].Body) + 24
		}
	}
	data := record.AppendInts(make([]byte, 0, size), len(deliveries))
	routes := map[*record.Route]int{}
	for _, d := range deliveries {
		data = record.AppendInts(data, d.ID, uint64(d.Queue), uint64(len(d.Messages)))
		for i := range d.Messages {
			m := &d.Messages[i]
			number := routes[m.Route]
			if data = record.AppendInts(data, number); number == 0 {
				data, routes[m.Route] = appendRoute(data, m.Route), len(routes)+1
			}
			data = record.AppendBytes(record.AppendBytes(record.AppendInts(data, m.Offset, m.StoredAt.UnixNano()), m.Key), m.Body)
		}
	}
	return data
}

func appendRoute(data []byte, route *record.Route) []byte {
	data = record.AppendInts(record.AppendBytes(record.AppendBytes(data, route.Topic), route.Tag), len(route.Properties))
	for name, value := range route.Properties {
		data = record.AppendBytes(record.AppendBytes(data, name), value)
	}
	return data
}

var errMalformed = errors.New("the broker's deliveries are malformed")

// DecodeDeliveries returns messages that point into data.
func DecodeDeliveries(data []byte) ([]Delivery, error) {
	fields := record.Fields{Rest: data}
	var deliveries []Delivery
	var routes []*record.Route
	for range fields.Count() {
		d := Delivery{ID: fields.Uint(), Queue: int(fields.Int())}
		count := fields.Count()
		d.Messages = make([]record.Message, 0, min(count, 1024))
		for range count {
			number := fields.Uint()
			if number == 0 {
				routes = append(routes, readRoute(&fields))
				number = uint64(len(routes))
			}
			if fields.Bad || number > uint64(len(routes)) {
				return nil, errMalformed
			}
			d.Messages = append(d.Messages, record.Message{
				Route: routes[number-1], Offset: fields.Int(), StoredAt: time.Unix(0, fields.Int()), Key: fields.Bytes(), Body: fields.Bytes(),
			})
		}
		if fields.Bad {
			break
		}
		deliveries = append(deliveries, d)
	}
	if fields.Bad || len(fields.Rest) > 0 {
		return nil, errMalformed
	}
	return deliveries, nil
}

func readRoute(fields *record.Fields) *record.Route {
	route := &record.Route{Topic: string(fields.Bytes()), Tag: string(fields.Bytes())}
	for range fields.Count() {
		if route.Properties == nil {
			route.Properties = map[string]string{}
		}
		name := string(fields.Bytes())
		route.Properties[name] = string(fields.Bytes())
	}
	return route
}
