// Package inspect looks at rules and indexes without any stored state. It serves the commands check and preview, and
// decides whether an index that exists can be adopted.
package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"tailrace/indexer/internal/engine"
	"tailrace/internal/finding"
)

// neededPrivileges are those on each index.
var neededPrivileges = []string{"manage", "read", "write"}

// CheckEngine tests that the engine answers, and the user's privileges on these indexes. usable says whether they can be looked at.
func CheckEngine(ctx context.Context, client *engine.Client, indexes []string) (findings []finding.Finding, usable bool) {
	found, anyIndex := finding.List{Subject: "target"}, "tailrace"
	if len(indexes) > 0 {
		anyIndex = indexes[0]
	}
	if err := requireUsable(ctx, client, anyIndex); err != nil {
		found.AddMessage(finding.Problem, err.Error(), "check target.url, and that this machine can reach the engine")
		return found.Findings, false
	}
	if version := client.Version(ctx); version != "" {
		found.Pass("version %s answers", version)
	} else {
		found.Add(finding.Warning, "give the user the cluster privilege monitor, if the engine is Elasticsearch 7 and a column is a POINT",
			"the engine answers, but does not tell its version")
	}
	usable = checkPrivileges(ctx, client, &found, indexes)
	return found.Findings, usable
}

// requireUsable asks about one index, which need not exist. The engine's own 403 is left to the checks of privileges and
// of each index, but a gateway's says that no request gets through.
func requireUsable(ctx context.Context, client *engine.Client, index string) error {
	existing, err := client.Get(ctx, index)
	refusal, refused := errors.AsType[*engine.Error](err)
	if err != nil && (!refused || refusal.Status != http.StatusForbidden || refusal.Type == "") {
		return err
	}
	if err := client.RequireSupported(ctx); err != nil {
		return err
	}
	for name, found := range existing {
		if found == nil {
			continue
		}
		if err := found.RequireIdentity(name); err != nil {
			return err
		}
	}
	return nil
}

// checkPrivileges gives one role for all indexes, since the request that sets a role replaces all of it.
func checkPrivileges(ctx context.Context, client *engine.Client, found *finding.List, indexes []string) (canLook bool) {
	var names []string
	for _, name := range indexes {
		names = append(names, name, name+"-*")
	}
	missing, known := client.MissingPrivileges(ctx, names, neededPrivileges)
	if len(missing) > 0 {
		role, _ := json.Marshal(engine.Object{"cluster": []string{"monitor"}, "indices": []engine.Object{{"names": names, "privileges": neededPrivileges}}}) // plain data cannot fail
		found.Add(finding.Problem, fmt.Sprintf("give the user this role: PUT /_security/role/tailrace %s", role),
			"the user lacks %s on an index, or on the names that Tailrace makes from it", strings.Join(missing, ", "))
	} else if known {
		found.Pass("the user has its privileges")
	}
	return len(missing) == 0 || slices.Equal(missing, []string{"write"})
}
