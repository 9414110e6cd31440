package statement

import (
	"bytes"
	"strings"

	"tailrace/internal/sqltext"
)

// Classify says what a statement may have done. It never fails, and BEGIN and COMMIT cost no allocation.
// Names come back in the bytes of the text, so text in another charset should be turned into UTF-8 first.
func Classify(sql []byte, session Session) Statement {
	switch string(sql) { // as the servers write them, around every transaction
	case "BEGIN":
		return Statement{Kind: Begin}
	case "COMMIT":
		return Statement{Kind: Commit}
	}
	lexer := sqltext.Lexer{SQL: sql, ANSIQuotes: session.ANSIQuotes, NoBackslashEscapes: session.NoBackslashEscapes}
	p := parser{cursor: cursor{Lexer: lexer}, database: session.Database}
	p.classify()
	if !p.SawMariaDBComment {
		return p.result
	}
	// The text does not say which server ran it, so both readings count.
	lexer.AsMySQL = true
	mysql := parser{cursor: cursor{Lexer: lexer}, database: session.Database}
	mysql.classify()
	if mysql.result.Kind == Harmless || mysql.result.Kind == Unknown && p.result.Kind != Harmless {
		return p.result
	}
	if p.result.Kind == Harmless || p.result.Kind == Unknown {
		return mysql.result
	}
	for _, touch := range mysql.result.Tables {
		p.touch(touch)
	}
	p.result.Databases = union(p.result.Databases, mysql.result.Databases)
	return p.result
}

func (p *parser) classify() {
	start := p.Lexer
	p.advance()
	p.result.Kind = p.statement()
	if p.result.Kind != Unknown {
		return
	}
	p.result, p.places = Statement{Kind: Unknown, Indirect: p.result.Indirect, Databases: p.result.Databases}, nil
	p.everyName(start)
	if p.Unsure {
		// What seemed to be inside quotes or a comment may have been outside.
		start.SQL = bytes.Clone(start.SQL)
		for i, b := range start.SQL {
			if strings.IndexByte("'\"`#/-", b) >= 0 {
				start.SQL[i] = ' '
			}
		}
		p.everyName(start)
	}
}

// everyName takes each name for a table of the session's database, and each a.b for the table b of a.
func (p *parser) everyName(from sqltext.Lexer) {
	from.Unsure, from.SawMariaDBComment = p.Unsure, p.SawMariaDBComment
	p.Lexer = from
	for p.advance(); p.token.Kind != sqltext.End; {
		if !p.token.CanName() || p.token.Quote == 0 && len(bytes.Trim(p.token.Text, "0123456789")) == 0 {
			p.advance()
			continue
		}
		parts := p.dotted()
		p.touch(Touch{Name: p.qualify(parts[:1]), Rows: true})
		for i := 1; i < len(parts); i++ {
			p.touch(Touch{Name: p.qualify(parts[i-1:]), Rows: true})
		}
	}
}

// harmlessVerbs start statements that change no table's rows or definition, whatever follows.
var harmlessVerbs = wordSet(`BACKUP CACHE CHANGE CHECK CHECKSUM DEALLOCATE FLUSH GET GRANT HANDLER HELP INSTALL KILL LOCK
	PREPARE PURGE RELEASE RESET RESIGNAL RESTART REVOKE SHOW SHUTDOWN SIGNAL STOP TABLE UNINSTALL UNLOCK USE`)

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

func (p *parser) statement() Kind {
	for p.accept("SET", "STATEMENT") {
		if !p.seek("FOR") {
			return Unknown
		}
	}
	// MariaDB's ANALYZE runs the statement that follows it.
	if p.token.Is("ANALYZE") && p.peek().IsAny("FORMAT", "SELECT", "INSERT", "REPLACE", "UPDATE", "DELETE") {
		p.advance()
		if p.accept("FORMAT", "=") {
			p.advance()
		}
	}
	if p.atEnd() {
		return p.finish(Harmless)
	}
	verb := p.token.Keyword()
	p.advance()
	return p.afterVerb(verb)
}

func (p *parser) afterVerb(verb string) Kind {
	switch verb {
	case "BEGIN":
		p.accept("WORK")
		return p.finishAtEnd(Begin) // else MariaDB's BEGIN NOT ATOMIC
	case "COMMIT":
		return Commit
	case "START":
		if p.accept("TRANSACTION") {
			return Begin
		}
		return Harmless
	case "ROLLBACK":
		p.accept("WORK")
		if p.accept("TO") {
			return RollbackTo
		}
		return Rollback
	case "SAVEPOINT":
		return Savepoint
	case "XA":
		return p.xa()
	case "CREATE":
		return p.create()
	case "ALTER":
		return p.alter()
	case "DROP":
		return p.drop()
	case "RENAME":
		return p.rename()
	case "TRUNCATE":
		p.result.Truncates = true
		p.accept("TABLE")
		p.touchRows()
		p.skipWait()
		return p.finishAtEnd(DDL)
	case "ANALYZE", "OPTIMIZE":
		return p.maintain(Touch{SameLayout: true})
	case "REPAIR":
		return p.maintain(Touch{Rows: true})
	case "INSERT", "REPLACE":
		return p.insert()
	case "LOAD":
		return p.load()
	case "UPDATE", "DELETE", "WITH":
		return p.joinedWrite(verb)
	case "SELECT", "DO", "CALL", "VALUES", "EXECUTE", "BINLOG":
		p.result.Indirect = true
		return DML
	case "SET":
		return p.harmlessUnlessCalling()
	}
	if harmlessVerbs[verb] {
		return Harmless
	}
	return Unknown
}
