package view

import (
	"slices"

	"tailrace/internal/change"
	"tailrace/lagmon/report"
)

// maxListedTenants bounds the waiting tenants that a report lists.
const maxListedTenants = 100

// Tenants gives an index's tenants as they are reported, or nil if it has none.
func Tenants(tenants *change.Tenants) *report.Tenants {
	if tenants == nil {
		return nil
	}
	all := slices.Concat(tenants.Waiting, tenants.Rootless)
	reported := &report.Tenants{Count: tenants.Count + len(tenants.Rootless), WaitingCount: len(all), Waiting: []report.WaitingTenant{}}
	for i, tenant := range all[:min(len(all), maxListedTenants)] {
		reported.Waiting = append(reported.Waiting, report.WaitingTenant{
			Database: tenant.Root.Database, Table: tenant.Root.Table, Reason: tenant.Reason, Empty: i >= len(tenants.Waiting),
		})
	}
	return reported
}
