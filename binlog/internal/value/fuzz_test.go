package value_test

import (
	"encoding/json"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"tailrace/binlog/internal/value"
	"tailrace/internal/schema"
)

// A sample is a table of every kind, with its table map and one row image, as the binlog has them.
type sample struct {
	table           schema.Table
	tableMap, image []byte
}

func newSample() (s sample) {
	var codes, metadata []byte
	for _, c := range []struct {
		code            byte
		metadata, image string
		column          schema.Column
	}{
		{245, "\x04", "\x0d\x00\x00\x00\x00\x01\x00\x0c\x00\x0b\x00\x01\x00\x05\x07\x00a", schema.Column{Kind: schema.JSON, Type: "json"}},
		{9, "", "\xff\xff\xff", schema.Column{Kind: schema.Integer, Size: 3}},
		{13, "", "\x7c", schema.Column{Kind: schema.Year}},
		{16, "\x01\x01", "\x01\x02", schema.Column{Kind: schema.Bit, Size: 9}},
		{246, "\x0c\x02", "\x80\x00\x00\x00\x01\x02", schema.Column{Kind: schema.Decimal, Size: 12, Scale: 2}},
		{4, "\x04", "\x00\x00\x80\x3f", schema.Column{Kind: schema.Float}},
		{15, "\x28\x00", "\x02\x00a", schema.Column{Kind: schema.Text, Octets: 40, Charset: "utf16"}},
		{254, "\xfe\x04", "\x01a", schema.Column{Kind: schema.Binary, Octets: 4, Fixed: true}},
		{254, "\xf7\x01", "\x01", schema.Column{Kind: schema.Enum, Labels: []string{"a"}}},
		{254, "\xf8\x01", "\x03", schema.Column{Kind: schema.Set, Labels: []string{"", "b"}}},
		{10, "", "\x21\xd0\x0f", schema.Column{Kind: schema.Date}},
		{18, "\x02", "\x99\xb2\x42\x00\x00\x01", schema.Column{Kind: schema.DateTime, Scale: 2}},
		{17, "\x00", "\x60\x00\x00\x00", schema.Column{Kind: schema.Timestamp}},
		{19, "\x06", "\x80\x00\x01\x00\x00\x01", schema.Column{Kind: schema.Time, Scale: 6}},
		{11, "", "\x01\xcd\x00\x00", schema.Column{Kind: schema.Time, Scale: 1}},
		{255, "\x01", "\x0d\x00\x00\x00\x00\x01\x07\x00\x00\x00\x00\x00\x00\x00", schema.Column{Kind: schema.Geometry}},
		{242, "\x01", "\x04\x00\x00\x80\x3f", schema.Column{Kind: schema.Vector}},
		{254, "\xfe\x10", "\x01\x20", schema.Column{Kind: schema.Inet, Size: 16}},
		{254, "\xfe\x10", "\x01\x20", schema.Column{Kind: schema.UUID}},
		{140, "\x01", "\x08\x89\x01\x01\x01\x00\xfe\xff1", schema.Column{Kind: schema.JSON, Type: "tinytext", Charset: "utf8mb4"}},
	} {
		c.column.Name = "c"
		codes, metadata = append(codes, c.code), append(metadata, c.metadata...)
		s.table.Columns, s.image = append(s.table.Columns, c.column), append(s.image, c.image...)
	}
	noNulls := make([]byte, (len(codes)+7)/8)
	s.tableMap = append(append([]byte("\x01\x00\x00\x00\x00\x00\x00\x00\x01d\x00\x01t\x00"), byte(len(codes))), codes...)
	s.tableMap = append(append(append(s.tableMap, byte(len(metadata))), metadata...), noNulls...)
	s.tableMap = append(s.tableMap, "\x01\x01\x00\x02\x01\x2d\x06\x03\x01\x01a"...)
	s.image = slices.Concat(noNulls, s.image)
	return s
}

func (s *sample) layout(t testing.TB) *value.Layout {
	m, err := value.ParseTableMap(s.tableMap, false)
	require.NoError(t, err)
	layout, err := value.Bind(m, &s.table, nil)
	require.NoError(t, err)
	return layout
}

var allPresent = []byte{0xff, 0xff, 0xff}

func requireSound(t *testing.T, out []byte, err error) {
	if err == nil && (!json.Valid(out) || !utf8.Valid(out)) {
		t.Fatalf("not JSON in UTF-8: %q", out)
	}
}

// decodeAll gives the number of values that were decoded.
func decodeAll(t *testing.T, layout *value.Layout, image, present []byte, partial bool) (decoded int) {
	cells := make([]value.Cell, layout.Width())
	if _, err := layout.Split(image, present, partial, cells); err != nil {
		return 0
	}
	for i, cell := range cells {
		out, err := layout.AppendJSON(nil, i, cell.Raw)
		if requireSound(t, out, err); err == nil {
			decoded++
		}
		if key, _ := layout.AppendKey(nil, i, cell.Raw); !utf8.Valid(key) {
			t.Fatalf("not UTF-8: %q", key)
		}
	}
	return decoded
}

func TestEveryShortenedImageIsRefused(t *testing.T) {
	s := newSample()
	layout := s.layout(t)
	require.Equal(t, layout.Width(), decodeAll(t, layout, s.image, allPresent, false))
	for n := range s.image {
		_, err := layout.Split(s.image[:n], allPresent, false, make([]value.Cell, layout.Width()))
		require.Error(t, err, "%d bytes", n)
	}
}

func FuzzTableMap(f *testing.F) {
	s := newSample()
	f.Add(s.tableMap, false)
	f.Fuzz(func(t *testing.T, body []byte, mariadb bool) {
		if m, err := value.ParseTableMap(body, mariadb); err == nil {
			if layout, err := value.Bind(m, &s.table, nil); err == nil {
				decodeAll(t, layout, s.image, allPresent, false)
			}
		}
	})
}

func FuzzImage(f *testing.F) {
	s := newSample()
	layout := s.layout(f)
	f.Add(s.image, allPresent, false)
	f.Add(append([]byte{1, 1}, s.image...), allPresent, true)
	f.Fuzz(func(t *testing.T, image, present []byte, partial bool) { decodeAll(t, layout, image, present, partial) })
}

// FuzzValue gives the same bytes to each column's decoder, binary JSON first, and to each codec.
func FuzzValue(f *testing.F) {
	s := newSample()
	layout := s.layout(f)
	cells := make([]value.Cell, layout.Width())
	_, err := layout.Split(s.image, allPresent, false, cells)
	require.NoError(f, err)
	for _, cell := range cells {
		f.Add(cell.Raw)
	}
	for _, seed := range []string{"\x0f\xf6\x04\x02\x01\x81\x05", "\x02\x01\x00\x07\x00\x02\x00\x00", `{"a": ["\u00e9 ", 1.0]}`, "2024-01-02 03:04:05.6", "-1:00:00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		for i := range s.table.Columns {
			out, err := layout.AppendJSON(nil, i, raw)
			requireSound(t, out, err)
			codec := value.NewCodec(&s.table.Columns[i], nil)
			// MySQL's own JSON text is trusted to be well-formed.
			if out, err = codec.AppendJSON(nil, raw); s.table.Columns[i].Type != "json" || json.Valid(raw) {
				requireSound(t, out, err)
			}
			_, _ = codec.Literal(string(raw))
		}
	})
}
