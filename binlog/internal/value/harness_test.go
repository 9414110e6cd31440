package value_test

import (
	"context"
	"encoding/binary"
	"log/slog"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/stretchr/testify/require"

	"tailrace/binlog/internal/catalog"
	"tailrace/binlog/internal/catalog/catalogtest"
	"tailrace/binlog/internal/value"
	"tailrace/integration/servers"
	"tailrace/internal/schema"
)

var (
	// fullServer is these tests' own, so they may change its settings.
	fullServer *servers.MySQLServer
	charsets   value.Charsets
)

func TestMain(m *testing.M) {
	code := m.Run()
	if fullServer != nil {
		fullServer.Close()
	}
	os.Exit(code)
}

// A lab is a scratch database whose rows can be read both ways.
type lab struct {
	*servers.Database
	session *catalogtest.Session
	mariadb bool
}

func newLab(t testing.TB, server *servers.MySQLServer) *lab {
	db := server.NewDatabase(t)
	return &lab{db, catalogtest.Connect(t, db), server.IsMariaDB()}
}

func fullMetadataLab(t testing.TB) *lab {
	if fullServer == nil {
		var err error
		fullServer, err = servers.StartMySQL(servers.MySQLOptions{FullMetadata: true})
		require.NoError(t, err)
	}
	return newLab(t, fullServer)
}

func withEachMetadata(t *testing.T, test func(*testing.T, *lab)) {
	t.Run("default", func(t *testing.T) { test(t, newLab(t, servers.MySQL(t))) })
	if !servers.MySQL(t).IsMySQL57() { // it logs no metadata
		t.Run("full", func(t *testing.T) { test(t, fullMetadataLab(t)) })
	}
}

func (l *lab) load(t testing.TB, table string) *schema.Table {
	t.Helper()
	loaded, err := catalog.Load(t.Context(), l.session, schema.Name{Database: l.Name, Table: table}, l.session.Server)
	require.NoError(t, err)
	require.NotNil(t, loaded)
	require.NoError(t, charsets.Learn(t.Context(), l.session, loaded))
	return loaded
}

func (l *lab) head(t testing.TB) mysql.Position {
	statement := "SHOW BINARY LOG STATUS"
	if l.mariadb || !l.Server.AtLeast(8, 2) {
		statement = "SHOW MASTER STATUS"
	}
	row := l.session.Rows(t, statement)[0]
	offset, err := strconv.ParseUint(string(row[1]), 10, 32)
	require.NoError(t, err)
	return mysql.Position{Name: string(row[0]), Pos: uint32(offset)}
}

// A recording is what some statements on one table put in the binlog.
type recording struct {
	tableMap []byte
	rows     []rowsEvent
	whole    [][]byte // the events as sent, from the format description on
}

type rowsEvent struct {
	present [][]byte // a bitmap for each image of a row
	partial bool
	data    []byte
}

// record runs statements in a lax session, and reads their events back.
func (l *lab) record(t testing.TB, statements string) (r recording) {
	t.Helper()
	from := l.head(t)
	l.Exec(t, "SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'; "+statements)
	to := l.head(t)

	host, port, _ := strings.Cut(l.Server.Addr, ":")
	portNumber, _ := strconv.ParseUint(port, 10, 16)
	syncer := replication.NewBinlogSyncer(replication.BinlogSyncerConfig{
		ServerID: 1<<30 + rand.Uint32N(1<<30), Flavor: string(l.Server.Flavor), Host: host, Port: uint16(portNumber), User: l.User, Password: l.Password,
		RawModeEnabled: true, DisableRetrySync: true, Logger: slog.New(slog.DiscardHandler),
	})
	defer syncer.Close()
	stream, err := syncer.StartSync(from)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for ours, at := false, from; at.Compare(to) < 0; {
		event, err := stream.GetEvent(ctx)
		require.NoError(t, err)
		at.Pos = max(at.Pos, event.Header.LogPos)
		body := event.RawData[replication.EventHeaderSize : len(event.RawData)-replication.BinlogChecksumLength]
		switch kind := event.Header.EventType; kind {
		case replication.ROTATE_EVENT:
			rotate, _ := event.Event.(*replication.RotateEvent)
			at = mysql.Position{Name: string(rotate.NextLogName), Pos: uint32(rotate.Position)}
		case replication.FORMAT_DESCRIPTION_EVENT:
			r.whole = append(r.whole, event.RawData)
		case replication.TABLE_MAP_EVENT:
			m, err := value.ParseTableMap(body, l.mariadb)
			require.NoError(t, err)
			if ours = m.Name.Database == l.Name; ours {
				r.tableMap, r.whole = body, append(r.whole, event.RawData)
			}
		default:
			if rows, ok := parseRows(kind, body); ok && ours {
				r.rows, r.whole = append(r.rows, rows), append(r.whole, event.RawData)
			}
		}
	}
	return r
}

func parseRows(kind replication.EventType, body []byte) (rows rowsEvent, ok bool) {
	rows.partial = kind == replication.PARTIAL_UPDATE_ROWS_EVENT
	switch {
	case kind >= replication.WRITE_ROWS_EVENTv1 && kind <= replication.DELETE_ROWS_EVENTv1:
		body = body[8:]
	case kind >= replication.WRITE_ROWS_EVENTv2 && kind <= replication.DELETE_ROWS_EVENTv2 || rows.partial:
		body = body[8+binary.LittleEndian.Uint16(body[8:]):]
	default:
		return rows, false
	}
	columns, _, size := mysql.LengthEncodedInt(body)
	body, size = body[size:], int(columns+7)/8
	rows.present = [][]byte{body[:size]}
	if kind == replication.UPDATE_ROWS_EVENTv1 || kind == replication.UPDATE_ROWS_EVENTv2 || rows.partial {
		rows.present = append(rows.present, body[size:2*size])
	}
	rows.data = body[size*len(rows.present):]
	return rows, true
}

func (l *lab) bind(t testing.TB, r recording, table *schema.Table) (*value.Layout, error) {
	m, err := value.ParseTableMap(r.tableMap, l.mariadb)
	require.NoError(t, err)
	return value.Bind(m, table, &charsets)
}

// images gives every row image in order, an update's before-image first.
func (l *lab) images(t testing.TB, r recording, table *schema.Table) (layout *value.Layout, images [][]value.Cell) {
	t.Helper()
	layout, err := l.bind(t, r, table)
	require.NoError(t, err)
	for _, event := range r.rows {
		for data := event.data; len(data) > 0; {
			for i, present := range event.present {
				cells := make([]value.Cell, layout.Width())
				data, err = layout.Split(data, present, event.partial && i == 1, cells)
				require.NoError(t, err)
				images = append(images, cells)
			}
		}
	}
	return layout, images
}

// A written value is its JSON and its key.
type written struct{ JSON, Key string }

var null = written{JSON: "null"}

func write(t testing.TB, appendJSON, appendKey func(dst, raw []byte) ([]byte, error), raw []byte) written {
	t.Helper()
	const earlier = "earlier"
	asJSON, err := appendJSON([]byte(earlier), raw)
	require.NoError(t, err, "%q", raw)
	asKey, err := appendKey([]byte(earlier), raw)
	require.NoError(t, err)
	require.Equal(t, earlier+earlier, string(asJSON[:len(earlier)])+string(asKey[:len(earlier)]))
	return written{string(asJSON[len(earlier):]), string(asKey[len(earlier):])}
}

func streamed(t testing.TB, layout *value.Layout, cells []value.Cell, column int) written {
	t.Helper()
	if cells[column].State == value.Null {
		return null
	}
	require.Equal(t, value.Present, cells[column].State)
	return write(t,
		func(dst, raw []byte) ([]byte, error) { return layout.AppendJSON(dst, column, raw) },
		func(dst, raw []byte) ([]byte, error) { return layout.AppendKey(dst, column, raw) }, cells[column].Raw)
}

// copied reads one column by SELECT, in the order of the column id.
func (l *lab) copied(t testing.TB, table *schema.Table, column int) (values []written) {
	t.Helper()
	codec := value.NewCodec(&table.Columns[column], &charsets)
	for _, row := range l.session.Rows(t, "SELECT "+codec.Select(schema.Quote(table.Columns[column].Name))+" FROM "+table.Name.SQL()+" ORDER BY id") {
		if row[0] == nil {
			values = append(values, null)
		} else {
			values = append(values, write(t, codec.AppendJSON, codec.AppendKey, row[0]))
		}
	}
	return values
}

var wholeDouble = regexp.MustCompile(`\.0([],}]|$)`)

// bothWays requires that the inserts in r gave what SELECT gives, and returns that by column and row.
func (l *lab) bothWays(t testing.TB, r recording, table *schema.Table) (columns [][]written) {
	t.Helper()
	layout, images := l.images(t, r, table)
	for column := range table.Columns {
		values := l.copied(t, table, column)
		require.Len(t, images, len(values))
		for row, cells := range images {
			if table.Columns[column].LossyLabels && l.Server != fullServer && strings.ContainsAny(values[row].Key, "?🙂") {
				_, err := layout.AppendJSON(nil, column, cells[column].Raw)
				require.ErrorIs(t, err, value.ErrReadAgain)
				continue
			}
			got := streamed(t, layout, cells, column)
			if l.Server.IsMySQL57() && table.Columns[column].Kind == schema.JSON { // its SELECT prints the double 2.0 as 2
				require.Equal(t, wholeDouble.ReplaceAllString(values[row].JSON, "$1"), wholeDouble.ReplaceAllString(got.JSON, "$1"))
				values[row] = got
			}
			require.Equal(t, values[row], got, "%s, row %d", table.Columns[column].Type, row)
		}
		columns = append(columns, values)
	}
	return columns
}

// insert numbers the rows from 0, in the table's first column.
func insert(table string, rows []string) string {
	numbered := make([]string, len(rows))
	for i, row := range rows {
		numbered[i] = "(" + strconv.Itoa(i) + ", " + row + ")"
	}
	return "INSERT INTO " + table + " VALUES " + strings.Join(numbered, ", ")
}
