package store

import (
	"slices"

	"tailrace/lagmon/report"
)

// An Outage is the stored number of a dependency that was down. Zero stands for none.
type Outage uint8

// outageNames are in the order of their stored numbers.
var outageNames = []string{"", report.MySQLDown, report.EngineDown, report.KafkaDown, report.DiskDown, report.NotRunning, report.LagUnknown}

// OutageOf gives the number for one of the names in report.History.
func OutageOf(name string) Outage { return Outage(max(0, slices.Index(outageNames, name))) }

func (o Outage) String() string {
	if int(o) >= len(outageNames) {
		return report.LagUnknown
	}
	return outageNames[o]
}

// graver gives the one that says more about a stretch of time that had both.
func (o Outage) graver(other Outage) Outage {
	if o == 0 || other != 0 && other < o {
		return other
	}
	return o
}

// An outageSlot is a record of the file of outages. They have a file of their own so that the history keeps its format.
type outageSlot struct {
	Unix   int64
	Outage Outage
}
