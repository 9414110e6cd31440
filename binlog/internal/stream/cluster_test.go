package stream

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"tailrace/binlog/internal/wire"
)

func TestGTIDsOnAnotherGaleraNode(t *testing.T) {
	node := wire.Server{Variables: map[string]string{"server_id": "1", "wsrep_gtid_domain_id": "7"}}
	const gap = ""
	for name, c := range map[string]struct{ position, head, want string }{
		"only the cluster's":           {"7-1-5", "7-1-9", "7-1-5"},
		"local ones on both nodes":     {"1-1-3,7-1-5", "2-1-8,7-1-9", "2-1-8,7-1-5"},
		"local ones in one domain":     {"0-1-3,7-1-5", "0-1-8,7-1-9", "0-1-8,7-1-5"},
		"the same from outside":        {"3-50-4,7-1-5", "3-50-4,7-1-9", "3-50-4,7-1-5"},
		"more from outside":            {"3-50-4,7-1-5", "3-50-6,7-1-9", gap},
		"none of the cluster was read": {"0-1-3", "0-1-3,7-1-9", gap},
	} {
		got, err := gtidsOnNode(c.position, c.head, node)
		assert.Equal(t, c.want, got, name)
		assert.Equal(t, c.want == gap, err != nil, name)
	}
}
