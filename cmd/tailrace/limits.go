package main

import "github.com/KimMachineGun/automemlimit/memlimit"

// heapShare is the part of a container's memory that Go may fill before it collects harder.
// The rest is for the broker's write buffers and the log's dirty pages, which Go does not count.
const heapShare = 0.75

// The runtime follows a control group's CPU limit by itself, but not its memory limit. GOMEMLIMIT overrides this.
func init() {
	_, _ = memlimit.Set(memlimit.WithRatio(heapShare)) // without control groups there is no limit to keep
}
