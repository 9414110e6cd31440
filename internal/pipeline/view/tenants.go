package view

import (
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
	reported := &report.Tenants{Count: tenants.Count, WaitingCount: len(tenants.Waiting), Waiting: []report.WaitingTenant{}}
	for _, tenant := range tenants.Waiting[:min(len(tenants.Waiting), maxListedTenants)] {
		reported.Waiting = append(reported.Waiting, report.WaitingTenant{Database: tenant.Root.Database, Table: tenant.Root.Table, Reason: tenant.Reason})
	}
	return reported
}
