package statement

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strconv"

	"tailrace/internal/sqltext"
)

func (p *parser) xa() Kind {
	var kind Kind
	switch {
	case p.acceptAny("START", "BEGIN"):
		kind = XAStart
	case p.accept("END"):
		kind = XAEnd
	case p.accept("COMMIT"):
		kind = XACommit
	case p.accept("ROLLBACK"):
		kind = XARollback
	case p.acceptAny("PREPARE", "RECOVER"):
		return Harmless
	default:
		return Unknown
	}
	global, branch, format := p.xidPart(), []byte(nil), int64(1)
	if p.accept(",") {
		branch = p.xidPart()
	}
	if p.accept(",") {
		var err error
		format, err = strconv.ParseInt(string(p.token.Text), 10, 64)
		p.lost = p.lost || err != nil
	}
	p.result.XID = fmt.Sprintf("%x,%x,%d", global, branch, format)
	return p.finish(kind)
}

// xidPart reads X'61', as the servers log it, or 0x61 or a string without escapes.
func (p *parser) xidPart() []byte {
	prefixed := p.accept("X")
	part := p.token
	p.advance()
	digits, bare := bytes.CutPrefix(part.Text, []byte("0x"))
	if part.Kind == sqltext.Literal && !prefixed {
		p.lost = p.lost || bytes.ContainsRune(part.Text, '\\')
		return []byte(part.Name())
	}
	decoded, err := hex.DecodeString(string(digits))
	p.lost = p.lost || err != nil || !prefixed && !bare
	return decoded
}
