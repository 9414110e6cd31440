package servers

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// ConnectionsFrom counts the TCP connections that a process has open to the cluster.
func (c *KafkaCluster) ConnectionsFrom(pid int) (count int, err error) {
	files, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	if err != nil {
		return 0, err
	}
	open := map[string]bool{}
	for _, file := range files {
		target, _ := os.Readlink(file) // it may have been closed meanwhile
		open[target] = true
	}
	table, err := os.ReadFile(fmt.Sprintf("/proc/%d/net/tcp", pid))
	for line := range strings.Lines(string(table)) {
		const remoteAddress, inode = 2, 9
		fields := strings.Fields(line)
		_, hex, _ := strings.Cut(fields[remoteAddress], ":")
		port, _ := strconv.ParseUint(hex, 16, 16) // the heading has none
		isBroker := slices.ContainsFunc(c.Brokers, func(addr string) bool { return portOf(addr) == fmt.Sprint(port) })
		if isBroker && open["socket:["+fields[inode]+"]"] {
			count++
		}
	}
	return count, err
}
