package statement

import "tailrace/internal/sqltext"

// harmlessObjects follow CREATE, ALTER or DROP for things that hold no rows. Only stored programs and views
// start with DEFINER, ALGORITHM or SQL SECURITY, so their bodies are never looked at.
var harmlessObjects = wordSet(`AGGREGATE ALGORITHM DATABASE DEFINER EVENT FUNCTION INSTANCE JSON LIBRARY LOGFILE MASKING MATERIALIZED
	PACKAGE PREPARE PROCEDURE RESOURCE ROLE SCHEMA SERVER SQL TABLESPACE TRIGGER UNDO USER VIEW`)

func (p *parser) otherObject() Kind {
	if harmlessObjects[p.token.Keyword()] || p.accept("SPATIAL", "REFERENCE") {
		return Harmless
	}
	return Unknown
}

func (p *parser) create() Kind {
	replace := p.accept("OR", "REPLACE")
	p.acceptAny("ONLINE", "OFFLINE", "EXTERNAL")
	switch {
	case p.accept("TEMPORARY"):
		p.seekQuery()
		if p.token.Kind == sqltext.End {
			return Harmless
		}
		return p.harmlessUnlessCalling()
	case p.acceptAny("TABLE", "SEQUENCE"): // a MariaDB sequence is a table, and can replace one
		return p.createTable()
	case replace && p.acceptAny("DATABASE", "SCHEMA"):
		return p.loseDatabase()
	case p.accept("UNIQUE", "INDEX"):
		return p.indexOn(Touch{})
	case p.accept("INDEX") || p.accept("FULLTEXT", "INDEX") || p.accept("SPATIAL", "INDEX") || p.accept("VECTOR", "INDEX"):
		return p.indexOn(Touch{SameLayout: !replace}) // the replaced one may have been unique
	}
	return p.otherObject()
}

func (p *parser) createTable() Kind {
	p.result.IfNotExists = p.accept("IF", "NOT", "EXISTS")
	p.touchRows()
	kind := p.finish(DDL)
	p.result.OpensTransaction = p.seekQuery()
	p.result.Indirect = p.callsStoredFunction()
	return kind
}

// seekQuery passes the definition in a CREATE TABLE, up to its SELECT if it has one. It says whether it saw START TRANSACTION.
func (p *parser) seekQuery() (opensTransaction bool) {
	for p.token.Kind != sqltext.End && !p.token.Is("SELECT") {
		if p.accept("START", "TRANSACTION") {
			opensTransaction = true
		} else {
			p.advance()
		}
	}
	return opensTransaction
}

func (p *parser) indexOn(effect Touch) Kind {
	p.seek("ON")
	effect.Name = p.tableName()
	p.touch(effect)
	return p.finish(DDL)
}

func (p *parser) loseDatabase() Kind {
	p.accept("IF", "EXISTS")
	if !p.token.CanName() {
		return Unknown
	}
	p.result.Databases, p.result.Drops = []string{p.token.Name()}, true
	return p.finish(DDL)
}

func (p *parser) drop() Kind {
	p.acceptAny("ONLINE", "OFFLINE")
	switch {
	case p.accept("TEMPORARY"):
		return Harmless
	case p.acceptAny("TABLE", "TABLES", "SEQUENCE"):
		p.accept("IF", "EXISTS")
		p.result.Drops = true
		p.touchEach(Touch{Rows: true})
		p.skipWait()
		p.acceptAny("RESTRICT", "CASCADE")
		return p.finishAtEnd(DDL)
	case p.acceptAny("DATABASE", "SCHEMA"):
		return p.loseDatabase()
	case p.accept("INDEX"):
		return p.indexOn(Touch{}) // it may have been unique
	}
	return p.otherObject()
}

func (p *parser) rename() Kind {
	if p.accept("USER") {
		return Harmless
	}
	if !p.acceptAny("TABLE", "TABLES") {
		return Unknown
	}
	p.accept("IF", "EXISTS")
	for more := true; more; more = p.accept(",") {
		p.touchRows()
		p.skipWait()
		if !p.accept("TO") {
			return Unknown
		}
		p.touchRows()
	}
	return p.finishAtEnd(DDL)
}

// maintain reads the rest of ANALYZE, OPTIMIZE or REPAIR.
func (p *parser) maintain(effect Touch) Kind {
	p.acceptAny("NO_WRITE_TO_BINLOG", "LOCAL")
	if !p.acceptAny("TABLE", "TABLES") {
		return p.otherObject()
	}
	for more := true; more; more = p.accept(",") {
		effect.Name = p.tableName()
		p.touch(effect)
		if p.accept("PERSISTENT", "FOR") { // MariaDB's statistics, which each table of the list may have
			p.skipClause()
		}
	}
	return p.finish(DDL)
}
