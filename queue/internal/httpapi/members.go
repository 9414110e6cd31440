package httpapi

import (
	"errors"
	"strconv"

	"tailrace/queue/internal/group"
	"tailrace/queue/internal/record"
	"tailrace/queue/internal/wire"
)

// MemberRoutes serve the consumers that have joined a group.
func MemberRoutes(groups *group.Coordinator) Routes {
	return Routes{
		"POST members/{id}/receive": withMember(groups, serveReceive),
		"POST members/{id}/ack":     withMember(groups, serveAck),
		"DELETE members/{id}":       withMember(groups, serveLeave),
	}
}

func withMember(groups *group.Coordinator, serve func(*Call, *group.Member) (any, error)) Endpoint {
	return func(c *Call) (any, error) {
		id, err := strconv.ParseUint(c.PathValue("id"), 10, 64)
		if err != nil {
			return nil, record.Invalid("a member is the number that joining returned")
		}
		member, err := groups.Member(id)
		if err != nil {
			return nil, err
		}
		return serve(c, member)
	}
}

func serveReceive(c *Call, member *group.Member) (any, error) {
	request := group.Request{After: int64(c.Count("after", -1)), Messages: c.Count("limit", 0), Wait: c.Wait()}
	if c.Err() != nil {
		return nil, c.Err()
	}
	taken, err := member.Receive(c.Context(), request)
	if err != nil {
		return nil, err
	}
	deliveries := make([]wire.Delivery, len(taken))
	for i, d := range taken {
		defer d.Unref()
		deliveries[i] = wire.Delivery{ID: d.ID, Queue: d.Queue(), Messages: d.Messages()}
	}
	if c.Header.Get("Accept") == wire.DeliveriesType {
		return Reply{ContentType: wire.DeliveriesType, Body: wire.EncodeDeliveries(deliveries)}, nil
	}
	return AsJSON(wire.AsJSON(deliveries))
}

func serveAck(c *Call, member *group.Member) (any, error) {
	var request wire.Renewal
	if err := c.Decode(&request, wire.MaxRequestBytes); err != nil {
		return nil, err
	}
	revoked, err := member.Renew(request.Acks, wire.Milliseconds(request.LeaseMs))
	if err != nil || !request.Commit {
		return wire.Renewed{Revoked: revoked}, err
	}
	err = member.Commit()
	if errors.Is(err, group.ErrLeaseLost) {
		return wire.Renewed{Revoked: revoked, Lost: true}, nil
	}
	return wire.Renewed{Revoked: revoked}, err
}

func serveLeave(_ *Call, member *group.Member) (any, error) { return nil, member.Leave() }
