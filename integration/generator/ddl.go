package generator

import (
	"fmt"
	"slices"
	"strings"
)

const mostColumns = 12

func (g *Generator) newColumn(inKey bool) column {
	k := g.kind()
	for inKey && !k.keyable {
		k = g.kind()
	}
	g.named++
	return column{k, fmt.Sprint("c", g.named), inKey}
}

func (c column) definition() string {
	if c.inKey {
		return c.name + " " + c.declared + " NOT NULL"
	}
	return c.name + " " + c.declared + " NULL"
}

func primaryKey(columns []column) string {
	var names []string
	for _, c := range columns {
		if c.inKey {
			names = append(names, c.name)
		}
	}
	return "PRIMARY KEY (" + strings.Join(names, ", ") + ")"
}

// create draws definitions for a table that does not exist, until the server accepts one.
func (g *Generator) create(t *table) {
	for created := false; !created && g.err == nil; {
		t.columns = nil
		keys, definitions := 1+g.random.IntN(3), []string{"owner INT"}
		for i := range keys + 1 + g.random.IntN(mostColumns-keys) {
			t.columns = append(t.columns, g.newColumn(i < keys))
			definitions = append(definitions, t.columns[i].definition())
		}
		g.random.Shuffle(len(definitions), func(i, j int) { definitions[i], definitions[j] = definitions[j], definitions[i] })
		definitions = append(definitions, primaryKey(t.columns))
		if g.random.IntN(2) == 0 {
			definitions = append(definitions, fmt.Sprintf("CONSTRAINT fk%d FOREIGN KEY (owner) REFERENCES parent (id) ON DELETE %s ON UPDATE %s",
				g.named, pick(g, "CASCADE", "SET NULL"), pick(g, "CASCADE", "SET NULL")))
		}
		created = g.run("CREATE TABLE " + t.name + " (" + strings.Join(definitions, ", ") + ")")
	}
}

func (g *Generator) changeDefinition(t *table) {
	pick(g, g.addColumn, g.addColumn, g.dropColumn, g.retypeColumn, g.retypeColumn, g.renameColumn, g.moveColumn,
		g.changeKey, g.replaceTable, g.harmless)(t)
}

// alter keeps the new columns only if the server accepts the change.
func (g *Generator) alter(t *table, change string, columns []column) {
	if g.run(pick(g, "ALTER TABLE ", "alter /* generated */ table ") + pick(g, t.name, "`"+t.name+"`") + " " + change) {
		t.columns = columns
	}
}

func (g *Generator) place(t *table) string {
	return pick(g, "", " FIRST", " AFTER "+pick(g, t.columns...).name)
}

func (g *Generator) addColumn(t *table) {
	if len(t.columns) >= mostColumns {
		g.dropColumn(t)
		return
	}
	c, preset := g.newColumn(false), ""
	if c.keyable && g.random.IntN(2) == 0 {
		preset = " DEFAULT " + c.value()
	}
	g.alter(t, "ADD "+c.definition()+preset+g.place(t), append(slices.Clone(t.columns), c))
}

// nonKey gives the place of a column outside the key, or -1.
func (g *Generator) nonKey(t *table) int {
	for _, i := range g.random.Perm(len(t.columns)) {
		if !t.columns[i].inKey {
			return i
		}
	}
	return -1
}

func (g *Generator) dropColumn(t *table) {
	if i := g.nonKey(t); i >= 0 {
		g.alter(t, "DROP "+t.columns[i].name, slices.Delete(slices.Clone(t.columns), i, i+1))
	}
}

func (g *Generator) retypeColumn(t *table) {
	i := g.nonKey(t)
	if i < 0 {
		return
	}
	columns := slices.Clone(t.columns)
	for columns[i].kind = g.kind(); columns[i].family != t.columns[i].family; {
		columns[i].kind = g.kind()
	}
	g.alter(t, "MODIFY "+columns[i].definition(), columns)
}

func (g *Generator) renameColumn(t *table) {
	columns, i := slices.Clone(t.columns), g.random.IntN(len(t.columns))
	columns[i].name = g.newColumn(false).name
	clauses := []string{"RENAME COLUMN " + t.columns[i].name + " TO " + columns[i].name, "CHANGE " + t.columns[i].name + " " + columns[i].definition()}
	if g.isMySQL57 {
		clauses = clauses[1:]
	}
	g.alter(t, pick(g, clauses...), columns)
}

func (g *Generator) moveColumn(t *table) {
	g.alter(t, "MODIFY "+pick(g, t.columns...).definition()+g.place(t), t.columns)
}

// changeKey adds a column to the key. Not a date: its nulls would become impossible dates.
func (g *Generator) changeKey(t *table) {
	i := g.nonKey(t)
	if i < 0 || !t.columns[i].keyable || t.columns[i].family == temporal {
		return
	}
	columns := slices.Clone(t.columns)
	columns[i].inKey = true
	g.alter(t, "DROP PRIMARY KEY, MODIFY "+columns[i].definition()+", ADD "+primaryKey(columns), columns)
}

func (g *Generator) replaceTable(t *table) {
	switch g.random.IntN(3) {
	case 0:
		g.run("TRUNCATE " + t.name)
	case 1:
		if g.run("DROP TABLE " + t.name) {
			g.create(t)
		}
	default:
		g.run("CREATE TABLE ghost LIKE " + t.name)
		g.run("INSERT INTO ghost SELECT * FROM " + t.name + " " + g.someRows(50))
		g.run(fmt.Sprintf("RENAME TABLE %[1]s TO retired, ghost TO %[1]s", t.name))
		g.run("DROP TABLE retired")
	}
}

func (g *Generator) harmless(t *table) {
	g.run(pick(g, "ANALYZE TABLE "+t.name, "ALTER TABLE "+t.name+" FORCE", "ALTER TABLE "+t.name+" COMMENT 'DROP TABLE g0'", "FLUSH BINARY LOGS"))
}
