package ownership

import (
	"fmt"

	"tailrace/internal/config"
	"tailrace/internal/schema"
)

// SourceOf names the server and the database that a rule reads.
func SourceOf(db schema.Database, rule config.Index) Source {
	server := db.Server()
	database, _ := schema.OneDatabase(rule.Database)
	return Source{Server: server.ID, Address: server.Address, Database: database}
}

// RefusalMessage tells the operator that another source owns an index.
func RefusalMessage(name string, owner Source) string {
	return fmt.Sprintf("the index %q is fed by another Tailrace, from %s, so nothing is written to it. %s", name, owner, takeOverFix(name))
}

// UnstampedRefusalMessage is RefusalMessage for an index without a stamp, whose documents point to another source.
func UnstampedRefusalMessage(name string) string {
	return fmt.Sprintf("an earlier release of Tailrace wrote the index %q without recording its source, and most of its documents have no row in this one, "+
		"so nothing is written to it. %s", name, takeOverFix(name))
}

// HandOverMessage says why an index that was taken by force is not written yet.
func HandOverMessage(name string) string {
	return fmt.Sprintf("the index %q is being taken over, and its previous source gets %s to stop", name, HandOverTime)
}

func takeOverFix(name string) string {
	return "To fix it: give this pipeline's indexes other names, for example with --prefix; or, to replace that source's documents, run: " +
		"tailrace resync " + name + " --take-over"
}
