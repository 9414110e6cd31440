package wire

import (
	"context"
	"strings"
)

// galeraNodePrefix begins the ID of a MariaDB server that is a Galera node.
const galeraNodePrefix = "galera-node-"

// IsGalera reports whether the server is a Galera node. Without a provider, a server stands alone.
func (s Server) IsGalera() bool {
	provider := s.Variables["wsrep_provider"]
	return s.Variables["wsrep_on"] == "ON" && provider != "" && provider != "none"
}

// InGroup reports whether Group Replication is configured. It may not be running.
func (s Server) InGroup() bool { return s.Variables["group_replication_group_name"] != "" }

// InCluster reports whether the server is a member of Galera or of Group Replication.
func (s Server) InCluster() bool { return s.IsGalera() || s.InGroup() }

// IsGaleraNodeID reports whether an ID is that of a MariaDB server in a Galera cluster.
func IsGaleraNodeID(id string) bool { return strings.HasPrefix(id, galeraNodePrefix) }

// StandaloneID is the ID that the server would have outside a cluster. Earlier releases stored it for Galera nodes too.
func (s Server) StandaloneID() string {
	if s.MariaDB {
		return "mariadb-" + s.Variables["server_id"]
	}
	return s.Variables["server_uuid"]
}

// SharesGaleraGTIDs reports whether a MariaDB node gives each of its cluster's transactions the GTID that the other
// nodes give it. A node's local transactions must be in another domain, or they would take the cluster's numbers.
func (s Server) SharesGaleraGTIDs() bool {
	return s.IsGalera() && s.Variables["wsrep_gtid_mode"] == "ON" && s.Variables["wsrep_gtid_domain_id"] != s.Variables["gtid_domain_id"]
}

// identify sets ID and Cluster from the variables.
func (s *Server) identify(ctx context.Context, c *Conn) error {
	s.ID = s.StandaloneID()
	if s.InGroup() {
		s.Cluster = "group-" + s.Variables["group_replication_group_name"]
	}
	if !s.IsGalera() {
		return nil
	}
	if s.MariaDB { // the nodes often share a server_id, though each has a binlog of its own
		s.ID = galeraNodePrefix + s.Variables["wsrep_node_name"] + "@" + s.Variables["hostname"] + ":" + s.Variables["datadir"]
	}
	status, err := c.GlobalStatus(ctx, "wsrep_local_state_uuid")
	if history := status["wsrep_local_state_uuid"]; strings.Trim(history, "0-") != "" {
		s.Cluster = "galera-" + s.Variables["wsrep_cluster_name"] + "-" + history
	}
	return err
}
