package fakemysql

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"

	"tailrace/integration/sim/fakemysql/internal/database"
	"tailrace/integration/sim/fakemysql/internal/logfile"
)

var le = binary.LittleEndian

const (
	packetHeaderBytes = 4
	// maxCommandBytes bounds what a client may send. It is far below the size at which a message takes several packets.
	maxCommandBytes = 1 << 20
)

// packets reads a client's commands, and gathers each reply so that it leaves in one write.
type packets struct {
	conn     net.Conn
	reader   *bufio.Reader
	in, out  []byte
	sequence byte
}

// read returns the next packet, which is not empty. It is valid until the following call.
func (p *packets) read() ([]byte, error) {
	header, err := p.reader.Peek(packetHeaderBytes)
	if err != nil {
		return nil, err
	}
	size := int(mysql.FixedLengthInt(header[:3]))
	if size == 0 || size > maxCommandBytes {
		return nil, mysql.ErrMalformPacket
	}
	p.sequence = header[3] + 1
	p.in = slices.Grow(p.in[:0], packetHeaderBytes+size)[:packetHeaderBytes+size]
	_, err = io.ReadFull(p.reader, p.in)
	return p.in[packetHeaderBytes:], err
}

// add puts a packet into the reply. fill appends its payload.
func (p *packets) add(fill func(out []byte) []byte) {
	start := len(p.out)
	p.out = fill(append(p.out, make([]byte, packetHeaderBytes)...))
	le.PutUint32(p.out[start:], uint32(len(p.out)-start-packetHeaderBytes)|uint32(p.sequence)<<24)
	p.sequence++
}

func (p *packets) flush() error {
	if len(p.out) == 0 {
		return nil
	}
	_, err := p.conn.Write(p.out)
	p.out = p.out[:0]
	return err
}

// addGreeting offers mysql_native_password, which costs a client the least.
func (p *packets) addGreeting(connectionID uint32) {
	const salt = "01234567890123456789"
	const capabilities = mysql.CLIENT_LONG_PASSWORD | mysql.CLIENT_LONG_FLAG | mysql.CLIENT_CONNECT_WITH_DB | mysql.CLIENT_PROTOCOL_41 |
		mysql.CLIENT_TRANSACTIONS | mysql.CLIENT_SECURE_CONNECTION | mysql.CLIENT_PLUGIN_AUTH
	p.add(func(out []byte) []byte {
		out = append(append(out, mysql.ClassicProtocolVersion), logfile.Version+"\x00"...)
		out = append(le.AppendUint32(out, connectionID), salt[:8]+"\x00"...)
		out = append(le.AppendUint16(out, uint16(capabilities&0xffff)), database.CollationID)
		out = le.AppendUint16(le.AppendUint16(out, mysql.SERVER_STATUS_AUTOCOMMIT), uint16(capabilities>>16))
		out = append(append(out, byte(len(salt)+1)), make([]byte, 10)...)
		return append(out, salt[8:]+"\x00"+mysql.AUTH_NATIVE_PASSWORD+"\x00"...)
	})
}

func (p *packets) addOK() {
	p.add(func(out []byte) []byte {
		return append(out, mysql.OK_HEADER, 0, 0, byte(mysql.SERVER_STATUS_AUTOCOMMIT), 0, 0, 0)
	})
}

func (p *packets) addEOF() {
	p.add(func(out []byte) []byte {
		return append(out, mysql.EOF_HEADER, 0, 0, byte(mysql.SERVER_STATUS_AUTOCOMMIT), 0)
	})
}

func (p *packets) addEvent(event []byte) {
	p.add(func(out []byte) []byte { return append(append(out, mysql.OK_HEADER), event...) })
}

func (p *packets) addError(err error) {
	failure, ok := errors.AsType[*mysql.MyError](err)
	if !ok {
		failure = mysql.NewError(mysql.ER_NOT_SUPPORTED_YET, err.Error())
	}
	p.add(func(out []byte) []byte {
		return append(le.AppendUint16(append(out, mysql.ERR_HEADER), failure.Code), "#"+failure.State+failure.Message...)
	})
}

func (p *packets) addResult(result *database.Result) {
	p.add(func(out []byte) []byte { return mysql.AppendLengthEncodedInteger(out, uint64(len(result.Columns))) })
	for _, column := range result.Columns {
		p.add(func(out []byte) []byte { return appendColumn(out, column) })
	}
	p.addEOF()
	for _, row := range result.Rows {
		p.add(func(out []byte) []byte { return appendRow(out, row) })
	}
	p.addEOF()
}

func appendText(out []byte, text string) []byte {
	return append(mysql.AppendLengthEncodedInteger(out, uint64(len(text))), text...)
}

func appendColumn(out []byte, column *database.Column) []byte {
	const fixedBytes, binaryCollation = 12, 63
	code, collation, width := column.Code, uint16(binaryCollation), 0
	switch code {
	case mysql.MYSQL_TYPE_LONG:
		width = 11
	case mysql.MYSQL_TYPE_LONGLONG:
		width = 20
	case mysql.MYSQL_TYPE_VARCHAR:
		code, collation, width = mysql.MYSQL_TYPE_VAR_STRING, database.CollationID, column.Length*database.BytesPerCharacter
	}
	out = append(appendText(out, "def"), 0, 0, 0) // no database, table or original table
	out = append(appendText(out, column.Name), 0, fixedBytes)
	out = le.AppendUint32(le.AppendUint16(out, collation), uint32(width))
	return append(out, code, 0, 0, 0, 0, 0) // no flags or decimals
}

func appendRow(out []byte, row database.Row) []byte {
	const null = 0xfb
	for _, value := range row {
		switch value := value.(type) {
		case int64:
			start := len(out)
			out = strconv.AppendInt(append(out, 0), value, 10)
			out[start] = byte(len(out) - start - 1)
		case string:
			out = appendText(out, value)
		default:
			out = append(out, null)
		}
	}
	return out
}
