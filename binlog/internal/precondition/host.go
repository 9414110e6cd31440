package precondition

import (
	"fmt"
	"strings"

	"tailrace/binlog/internal/wire"
)

// A Host is who runs the server, which decides how its settings are changed.
type Host int

// The hosts that have their own ways.
const (
	SelfHosted Host = iota
	RDS
	Aurora
	CloudSQL
	Azure
)

// HostOf recognizes a hosted service by its variables.
func HostOf(server wire.Server) Host {
	switch {
	case server.Variables["aurora_version"] != "":
		return Aurora
	case strings.HasPrefix(server.Variables["basedir"], "/rdsdbbin/"):
		return RDS
	case strings.Contains(server.Variables["version"], "-google") || server.Variables["cloudsql_iam_authentication"] != "":
		return CloudSQL
	case strings.Contains(server.Variables["version"], "-azure") || server.Variables["aad_auth_only"] != "":
		return Azure
	}
	return SelfHosted
}

// HowToSet gives the statement or the step that changes a server variable for good.
func HowToSet(server wire.Server, variable, to string) string {
	if HostOf(server) != SelfHosted {
		to = strings.Trim(to, "'")
	}
	switch HostOf(server) {
	case RDS:
		return fmt.Sprintf("set %s to %s in the instance's DB parameter group", variable, to)
	case Aurora:
		return fmt.Sprintf("set %s to %s in the DB cluster parameter group, and reboot the writer", variable, to)
	case CloudSQL:
		return fmt.Sprintf("set the database flag %s to %s (gcloud sql instances patch NAME --database-flags, which replaces the whole list)", variable, to)
	case Azure:
		return fmt.Sprintf("az mysql flexible-server parameter set --resource-group GROUP --server-name NAME --name %s --value %s", variable, to)
	case SelfHosted:
	}
	if server.MariaDB || server.IsMySQL57() {
		return fmt.Sprintf("SET GLOBAL %s = %s; and put the same into the server's option file", variable, to)
	}
	return fmt.Sprintf("SET PERSIST %s = %s;", variable, to)
}

// olderStatements turns the statements of a fix into those of MySQL 5.7.
var olderStatements = strings.NewReplacer("START REPLICA", "START SLAVE", "STOP REPLICA", "STOP SLAVE", "RESET REPLICA", "RESET SLAVE",
	"SHOW REPLICA", "SHOW SLAVE")

// spelledFor rewrites the fixes of problems so that the server accepts them.
func spelledFor(server wire.Server, problems []Problem) []Problem {
	if server.IsMySQL57() {
		for i := range problems {
			problems[i].Fix = olderStatements.Replace(problems[i].Fix)
		}
	}
	return problems
}
