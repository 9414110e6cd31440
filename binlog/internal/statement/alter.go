package statement

import (
	"strings"

	"tailrace/internal/sqltext"
)

// plainOptions take one value, and change neither a column, a key nor a row.
var plainOptions = wordSet(`ALGORITHM AUTOEXTEND_SIZE AUTO_INCREMENT AVG_ROW_LENGTH CHARSET CHECKSUM COLLATE COMMENT COMPRESSION
	DELAY_KEY_WRITE ENCRYPTED ENCRYPTION ENCRYPTION_KEY_ID ENGINE_ATTRIBUTE INSERT_METHOD KEY_BLOCK_SIZE LOCK MAX_ROWS MIN_ROWS
	PACK_KEYS PAGE_CHECKSUM PAGE_COMPRESSED PAGE_COMPRESSION_LEVEL PASSWORD ROW_FORMAT SECONDARY_ENGINE SECONDARY_ENGINE_ATTRIBUTE
	STATS_AUTO_RECALC STATS_PERSISTENT STATS_SAMPLE_PAGES TABLESPACE TABLE_CHECKSUM TRANSACTIONAL`)

// durableEngines keep every row that a table brings to them.
var durableEngines = wordSet("INNODB MYISAM ARIA ROCKSDB TOKUDB")

// An alteration gathers what the clauses of one ALTER TABLE do to its table.
type alteration struct {
	*parser
	Touch
}

func (p *parser) alter() Kind {
	ignore := false
	for p.token.IsAny("ONLINE", "OFFLINE", "IGNORE") {
		ignore = ignore || p.token.Is("IGNORE")
		p.advance()
	}
	if !p.acceptAny("TABLE", "SEQUENCE") {
		return p.otherObject()
	}
	p.accept("IF", "EXISTS")
	a := alteration{parser: p, Touch: Touch{Name: p.tableName(), Rows: ignore, SameLayout: true}}
	p.touch(a.Touch) // so that it comes before any other table
	for p.skipWait(); !p.atEnd() && !p.lost; p.accept(",") {
		// Options need no comma between them, so each is a clause of its own.
		if !a.option() {
			a.clause()
			p.skipClause()
			p.lost = p.lost || !p.atEnd() && !p.token.Is(",")
		}
	}
	p.touch(a.Touch)
	return p.finish(DDL)
}

func (p *parser) inClause() bool { return p.token.Kind != sqltext.End && !p.token.IsAny(",", ")", ";") }

func (p *parser) skipClause() {
	for p.inClause() {
		p.skip()
	}
}

func (a *alteration) option() bool {
	a.accept("DEFAULT")
	switch {
	case a.acceptAny("FORCE", "SECONDARY_LOAD", "SECONDARY_UNLOAD"), a.accept("ENABLE", "KEYS"), a.accept("DISABLE", "KEYS"),
		a.accept("WITH", "VALIDATION"), a.accept("WITHOUT", "VALIDATION"),
		a.accept("REMOVE", "PARTITIONING"), a.accept("UPGRADE", "PARTITIONING"):
		return true
	case a.accept("ORDER", "BY"):
		for more := true; more; more = a.accept(",") {
			a.columnName()
			a.acceptAny("ASC", "DESC")
		}
		return true
	case a.accept("ENGINE"), a.accept("STORAGE", "ENGINE"):
		a.accept("=")
		engine := strings.ToUpper(string(a.token.Text))
		a.Rows = a.Rows || !durableEngines[engine]
		a.SameLayout = a.SameLayout && engine == "INNODB" // the others have no foreign keys
	case a.accept("CHARACTER", "SET"), a.accept("CHAR", "SET"), a.accept("STORAGE"):
	case plainOptions[a.token.Keyword()], a.token.Kind == sqltext.Identifier && plainOptions[strings.ToUpper(a.token.Name())]:
		a.advance() // MariaDB prints its engines' options in backticks
	default:
		return false
	}
	a.accept("=")
	a.skip()
	return true
}

// clause reads as much of a clause as matters.
func (a *alteration) clause() {
	switch {
	case a.accept("ADD"):
		a.add()
	case a.accept("DROP"):
		a.dropPart()
	case a.accept("MODIFY"):
		column := a.existingColumn()
		a.redefine(column, column)
	case a.accept("CHANGE"):
		a.redefine(a.existingColumn(), a.columnName())
	case a.accept("RENAME"):
		a.renamePart()
	case a.accept("ALTER"):
		if !a.acceptAny("INDEX", "KEY", "CHECK", "CONSTRAINT") {
			a.alterColumn()
		}
	case a.accept("CONVERT", "TO"):
		a.Modified = append(a.Modified, "*")
	case a.accept("PARTITION", "BY"), a.accept("COALESCE", "PARTITION"):
	case a.token.IsAny("ANALYZE", "CHECK", "OPTIMIZE", "REBUILD") && a.peek().Is("PARTITION"):
		for a.skipClause(); a.accept(","); {
			a.skipClause()
		}
	case a.accept("REORGANIZE", "PARTITION"):
		a.reorganize()
	default:
		a.anythingElse()
	}
}

// anythingElse covers TRUNCATE, EXCHANGE, CONVERT, DISCARD, IMPORT and REPAIR, and every clause that is not known.
func (a *alteration) anythingElse() {
	a.Rows = true
	for a.inClause() {
		if a.accept("TABLE") {
			a.otherTable()
		} else {
			a.skip()
		}
	}
}

func (a *alteration) otherTable() {
	name := a.tableName()
	if name.Database == "" {
		name.Database = a.Name.Database
	}
	a.touch(Touch{Name: name, Rows: true})
}

// reorganize trusts ranges, which the server checks for gaps. Rows whose value is left out of a list are dropped silently.
func (a *alteration) reorganize() {
	ranges := false
	for ; !a.atEnd() && !a.token.Is(";"); a.advance() {
		ranges = ranges || a.token.Is("LESS") && a.peek().Is("THAN")
	}
	a.Rows = a.Rows || !ranges
}

func (a *alteration) versioning() bool {
	return a.accept("SYSTEM", "VERSIONING") || a.accept("PERIOD", "FOR") || a.accept("PERIOD", "IF")
}

func (a *alteration) add() {
	if a.accept("PARTITION") {
		return
	}
	a.accept("COLUMN")
	a.accept("IF", "NOT", "EXISTS")
	if !a.accept("(") {
		a.addElement()
		return
	}
	for more := true; more; more = a.accept(",") {
		a.addElement()
		a.skipClause()
	}
	a.lost = !a.accept(")") || a.lost
}

func (a *alteration) addElement() {
	if a.accept("CONSTRAINT") {
		a.accept("IF", "NOT", "EXISTS")
		if !a.token.IsAny("PRIMARY", "UNIQUE", "FOREIGN", "CHECK") {
			a.advance()
		}
	}
	switch {
	case a.acceptAny("INDEX", "KEY", "FULLTEXT", "SPATIAL", "CHECK"), a.accept("VECTOR", "INDEX"):
	case a.acceptAny("UNIQUE", "FOREIGN"):
		a.SameLayout = false
	case a.accept("PRIMARY"):
		a.addPrimaryKey()
	case a.versioning():
		a.Rows = true
	default:
		column := a.columnName()
		a.Replaced = append(a.Replaced, column)
		a.definition(column)
	}
}

// addPrimaryKey counts the key's columns as modified: they become NOT NULL, and outside strict mode a NULL becomes zero or empty.
func (a *alteration) addPrimaryKey() {
	a.SameLayout = false
	for a.inClause() && !a.token.Is("(") {
		a.advance()
	}
	for a.acceptAny("(", ",") {
		a.Modified = append(a.Modified, a.columnName())
		a.skipClause()
	}
	a.lost = !a.accept(")") || a.lost
}

func (a *alteration) dropPart() {
	switch {
	case a.accept("CHECK"):
	case a.acceptAny("PRIMARY", "FOREIGN", "INDEX", "KEY", "CONSTRAINT"):
		a.SameLayout = false
	case a.accept("PARTITION"), a.versioning():
		a.Rows = true
	default:
		a.Replaced = append(a.Replaced, a.existingColumn())
		a.acceptAny("RESTRICT", "CASCADE")
		if a.inClause() && !a.token.IsAny("PARTITION", "REMOVE") {
			a.anythingElse() // it was no column, but something that is not known
		}
	}
}

func (a *alteration) existingColumn() string {
	a.accept("COLUMN")
	a.accept("IF", "EXISTS")
	return a.columnName()
}

func (a *alteration) redefine(from, to string) {
	if from == to {
		a.Modified = append(a.Modified, to)
	} else {
		a.Replaced = append(a.Replaced, from, to)
	}
	a.definition(to)
}

// definition looks through a column's definition for what rewrites values: AUTO_INCREMENT numbers the zeros and the NULLs.
func (a *alteration) definition(column string) {
	for ; a.inClause(); a.skip() {
		if a.token.IsAny("AUTO_INCREMENT", "SERIAL") {
			a.Replaced = append(a.Replaced, column)
		}
		a.Rows = a.Rows || a.token.Is("VERSIONING")
	}
}

func (a *alteration) alterColumn() {
	a.existingColumn()
	switch {
	case a.accept("SET", "DEFAULT"), a.accept("DROP", "DEFAULT"):
	case a.accept("SET", "VISIBLE"), a.accept("SET", "INVISIBLE"):
		a.SameLayout = false
	default:
		a.anythingElse()
	}
}

func (a *alteration) renamePart() {
	switch {
	case a.token.Is("COLUMN"):
		from := a.existingColumn()
		a.lost = !a.accept("TO") || a.lost
		a.Replaced = append(a.Replaced, from, a.columnName())
	case a.acceptAny("INDEX", "KEY"):
		a.SameLayout = false // it may be a unique key
	default:
		a.acceptAny("TO", "AS", "=")
		a.Rows = true
		a.otherTable()
	}
}
