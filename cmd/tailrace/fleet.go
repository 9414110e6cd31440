package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"tailrace/internal/config"
	"tailrace/lagmon/report"
)

const (
	// unreachable stands in the table for the state of a server that gave no status.
	unreachable = "unreachable"
	// fleetStatusTimeout is how long a server that hangs may hold up the status of the others.
	fleetStatusTimeout = 10 * time.Second
)

// worstFirst is the order in which one pipeline ranks the states of its indexes.
var worstFirst = []string{report.Unknown, report.Stalled, report.Copying, report.Behind, report.Degraded, report.OK}

// addFleetFlags is addClientFlags for a command that takes several addresses.
func addFleetFlags(command *cobra.Command) {
	addClientFlags(command)
	command.PersistentFlags().Lookup("url").Usage += ", or of several separated by commas"
}

// newAPIClients gives a client for each address in --url.
func newAPIClients(command *cobra.Command) ([]*apiClient, error) {
	all, err := config.LoadClients(command.Flags(), os.LookupEnv)
	clients := make([]*apiClient, len(all))
	for i, settings := range all {
		clients[i] = newClientOf(settings)
	}
	return clients, err
}

// askEach calls ask for all clients at once, so that a server which hangs uses up no other's time.
func askEach[T any](clients []*apiClient, ask func(*apiClient) T) []T {
	answers := make([]T, len(clients))
	var asking sync.WaitGroup
	for i, client := range clients {
		asking.Go(func() { answers[i] = ask(client) })
	}
	asking.Wait()
	return answers
}

// A fleetStatus is the status of several servers. Its state and its lag are the worst of theirs.
type fleetStatus struct {
	State      string         `json:"state"`
	LagSeconds *float64       `json:"lag_seconds"`
	Diagnosis  string         `json:"diagnosis"`
	Servers    []serverStatus `json:"servers"`
}

// A serverStatus has either Status or Error.
type serverStatus struct {
	URL    string          `json:"url"`
	Status json.RawMessage `json:"status,omitempty"`
	Error  string          `json:"error,omitempty"`
	// parsed has the state unknown, and the error as its diagnosis, if there is no status.
	parsed *report.Status
}

func fetchFleetStatus(command *cobra.Command, clients []*apiClient) *fleetStatus {
	fleet := &fleetStatus{LagSeconds: new(0.0), Servers: askEach(clients, func(client *apiClient) serverStatus {
		ctx, cancel := context.WithTimeout(command.Context(), fleetStatusTimeout)
		defer cancel()
		server := serverStatus{URL: client.settings.URL.String()}
		var err error
		if server.Status, server.parsed, err = fetchStatus(ctx, client); err != nil {
			server.Error, server.parsed = err.Error(), &report.Status{State: report.Unknown, Diagnosis: err.Error()}
		}
		return server
	})}
	troubled := 0
	for _, server := range fleet.Servers {
		if lag := server.parsed.LagSeconds; lag == nil || fleet.LagSeconds == nil {
			fleet.LagSeconds = nil
		} else {
			fleet.LagSeconds = new(max(*fleet.LagSeconds, *lag))
		}
		if server.parsed.State != report.OK {
			troubled++
		}
	}
	worst := slices.MinFunc(fleet.Servers, func(a, b serverStatus) int {
		return cmp.Compare(slices.Index(worstFirst, a.parsed.State), slices.Index(worstFirst, b.parsed.State))
	})
	fleet.State, fleet.Diagnosis = worst.parsed.State, fmt.Sprintf("Search is up to date on all %d servers.", len(clients))
	if troubled > 0 {
		fleet.Diagnosis = fmt.Sprintf("Trouble on %d of %d servers. The worst is %s: %s", troubled, len(clients), worst.URL, worst.parsed.Diagnosis)
	}
	return fleet
}

func (f *fleetStatus) allAnswered() bool {
	return !slices.ContainsFunc(f.Servers, func(server serverStatus) bool { return server.Error != "" })
}

// format gives a line for each server, and then each one's own status.
func (f *fleetStatus) format(all bool) string {
	rows := [][]string{{"SERVER", "STATE", "LAG", "INDEXES", "PARKED"}}
	var details strings.Builder
	for _, server := range f.Servers {
		fmt.Fprintf(&details, "\n== %s\n", server.URL)
		if server.Error != "" {
			rows = append(rows, []string{server.URL, unreachable, lagText(nil), "-", "-"})
			details.WriteString(printable(server.Error) + "\n")
			continue
		}
		status, parked := server.parsed, 0
		for _, index := range status.Indexes {
			parked += index.Parked
		}
		rows = append(rows, []string{server.URL, status.State, lagText(status.LagSeconds), strconv.Itoa(len(status.Indexes)), strconv.Itoa(parked)})
		details.WriteString(formatStatus(status, all))
	}
	return strings.ToUpper(printable(f.State)) + "  " + printable(f.Diagnosis) + "\n\n" + alignRows(rows) + details.String()
}
