package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tailrace/lagmon/report"
)

// A fleetWaited is the outcome of a wait for several servers.
type fleetWaited struct {
	report.Waited
	Servers []serverWaited `json:"servers"`
}

type serverWaited struct {
	URL    string `json:"url"`
	Parked int    `json:"parked"`
	// Unknown lists the names in --index that this server has no index for.
	Unknown []string `json:"unknown_indexes,omitempty"`
	Error   string   `json:"error,omitempty"`
}

// waitForFleet succeeds if each server does, and each name in --index belongs to at least one of them.
func waitForFleet(command *cobra.Command, clients []*apiClient, request waitRequest) error {
	fleet := fleetWaited{Servers: askEach(clients, func(client *apiClient) serverWaited {
		defer showWaitProgress(command, client, client.settings.URL.String()+": ")()
		return awaitMember(command.Context(), client, request)
	})}
	if err := command.Context().Err(); err != nil {
		return err
	}
	fleet.WaitedSeconds = float64(time.Since(request.began).Milliseconds()) / 1000
	var failures []string
	nowhere := slices.Clone(request.indexes)
	for _, server := range fleet.Servers {
		fleet.Parked += server.Parked
		nowhere = slices.DeleteFunc(nowhere, func(name string) bool { return !slices.Contains(server.Unknown, name) })
		if server.Error != "" {
			failures = append(failures, server.URL+": "+printable(server.Error))
		}
	}
	if len(failures) > 0 {
		failures = slices.Insert(failures, 0, fmt.Sprintf("%d of %d servers failed:", len(failures), len(clients)))
	}
	for _, name := range nowhere {
		failures = append(failures, fmt.Sprintf("there is no such index on any of the servers: %q", name))
	}
	if wantsJSON(command) {
		if err := printJSON(command, fleet); err != nil {
			return err
		}
	}
	if len(failures) > 0 {
		return errors.New(strings.Join(failures, "\n  "))
	}
	if wantsJSON(command) {
		return nil
	}
	return printWaited(command, fmt.Sprintf("Search is up to date on all %d servers", len(clients)), fleet.Waited)
}

// awaitMember waits for those of the named indexes that one server has. With none of them, it has nothing to wait for.
func awaitMember(ctx context.Context, client *apiClient, request waitRequest) serverWaited {
	server := serverWaited{URL: client.settings.URL.String()}
	for {
		waited, err := awaitSearchable(ctx, client, request)
		if err == nil {
			server.Parked = waited.Parked
			return server
		}
		unknown := unknownIndexes(err)
		left := slices.DeleteFunc(slices.Clone(request.indexes), func(name string) bool { return slices.Contains(unknown, name) })
		if len(left) == len(request.indexes) {
			server.Error = err.Error()
			return server
		}
		server.Unknown, request.indexes = append(server.Unknown, unknown...), left
		if len(left) == 0 {
			return server
		}
	}
}

func unknownIndexes(err error) []string {
	var reply struct {
		Unknown []string `json:"unknown_indexes"`
	}
	if refused, ok := errors.AsType[*apiError](err); ok && refused.Status == http.StatusNotFound {
		_ = json.Unmarshal(refused.Body, &reply) // another program's 404 names none
	}
	return reply.Unknown
}
