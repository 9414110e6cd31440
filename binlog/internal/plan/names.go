package plan

import (
	"strings"

	"tailrace/binlog/internal/wire"
	"tailrace/internal/schema"
)

// Fold spells a name the one way in which this server knows it.
func Fold(server wire.Server, name schema.Name) schema.Name {
	if server.FoldsNames() {
		return schema.Name{Database: strings.ToLower(name.Database), Table: strings.ToLower(name.Table)}
	}
	return name
}
