package integration

import (
	"fmt"
	"strings"
	"testing"

	"tailrace/integration/servers"
)

// TestEmbedOfNamesakeInAnotherDatabase embeds a table that has the root table's name.
func TestEmbedOfNamesakeInAnotherDatabase(t *testing.T) {
	t.Parallel()
	for name, join := range map[string]string{
		"by the entry's name": "who.id = item.owner_id",
		"by full names":       "{crm}.item.id = {shop}.item.owner_id",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			crm := servers.MySQL(t).NewDatabase(t)
			crm.Exec(t, "CREATE TABLE item (id INT PRIMARY KEY, name VARCHAR(9)); INSERT INTO item VALUES (1, 'Ines'), (2, 'Tomas')")
			x := newRuledIndex(t, crm.Server,
				"CREATE TABLE item (id INT PRIMARY KEY, owner_id INT, KEY (owner_id)); INSERT INTO item VALUES (1, 2), (2, 1), (3, 7)", "{}", "")
			crm.Exec(t, fmt.Sprintf("GRANT SELECT ON `%s`.* TO '%s'@'%%'", crm.Name, x.Database.User))
			named := strings.NewReplacer("{crm}", crm.Name, "{shop}", x.Database.Name).Replace
			x.setRule(named("{table: item, columns: [id], embed: {who: {table: {crm}.item, join: "+join+", value: name}}}"),
				named("SELECT i.id, JSON_OBJECT('id', i.id, 'who', w.name) FROM item i LEFT JOIN {crm}.item w ON w.id = i.owner_id"))
			x.follow(
				named("UPDATE {crm}.item SET name = 'Marta' WHERE id = 2"),
				named("INSERT INTO {crm}.item VALUES (7, 'Rui')"),
				"UPDATE item SET owner_id = 7 WHERE id = 2",
				named("DELETE FROM {crm}.item WHERE id = 2"),
			)
		})
	}
}
