package change

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func body(r *Record) []byte { return append(append(r.AppendHead(nil), r.Row...), Tail...) }

func TestRecordBytes(t *testing.T) {
	r := Record{Op: Update, Version: 12, At: 7, Parents: []byte(`"a:1"`), Row: []byte(`{"id":1}`)}
	if got, want := string(body(&r)), `{"v":1,"op":"update","version":12,"at":7,"parents":["a:1"],"row":{"id":1}}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestRecordsAreJSONAndReadBack(t *testing.T) {
	var reused Record
	rapid.Check(t, func(t *rapid.T) {
		want := Record{
			Op: rapid.SampledFrom(Ops).Draw(t, "op"), Version: rapid.Uint64().Draw(t, "version"), At: rapid.Int64Min(0).Draw(t, "at"),
			Input: rapid.IntRange(0, 9).Draw(t, "tap"), For: rapid.StringOf(rapid.RuneFrom([]rune(`a\"`))).Draw(t, "for"),
			Key: rapid.String().Draw(t, "key"), Reason: rapid.String().Draw(t, "reason"),
		}
		if want.HasRow() {
			want.Row, _ = json.Marshal(rapid.MapOf(rapid.String(), rapid.String()).Draw(t, "row"))
			parent, _ := json.Marshal(rapid.String().Draw(t, "parent"))
			want.Parents = bytes.Join([][]byte{parent, parent}, []byte(","))
		}
		encoded := body(&want)
		if err := reused.Parse(encoded); err != nil || !json.Valid(encoded) || !reflect.DeepEqual(reused, want) {
			t.Fatalf("%s reads as %+v, %v", encoded, reused, err)
		}
	})
}

func TestNewerRecordIsRefusedByName(t *testing.T) {
	err := new(Record).Parse([]byte(`{"v":2,"op":"delete","version":1}`))
	if err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"v":1,"op":"read","version":3,"for":"a","key":"\"","parents":["x"],"row":{"a":[1,{"b":"}"}],"c\\":null}}`))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		var r Record
		if r.Parse(encoded) != nil {
			return
		}
		if r.HasRow() != (len(r.Row) >= 2) {
			t.Errorf("%q has the row %q", encoded, r.Row)
		}
		for name, value := range Members(r.Row) {
			if len(name)+len(value) > len(r.Row) {
				t.Errorf("a member of %q is longer than the row", r.Row)
			}
		}
	})
}

func TestMembers(t *testing.T) {
	var got []string
	for name, value := range Members([]byte(`{"a\"":"x\\","b":{"c":["}",1]},"d":-1.5e3,"":null}`)) {
		got = append(got, string(name)+"="+string(value))
	}
	if want := `"a\""="x\\" "b"={"c":["}",1]} "d"=-1.5e3 ""=null`; strings.Join(got, " ") != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestKeysSplitBackIntoTheirParts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		parts := rapid.SliceOfN(rapid.StringOf(rapid.RuneFrom([]rune("%:3A25é"))), 2, 4).Draw(t, "parts")
		var key []byte
		for _, part := range parts {
			key = append(EscapePart(append(key, part...), len(key)), ':')
		}
		if got := Split(string(key[:len(key)-1]), len(parts)); !reflect.DeepEqual(got, parts) {
			t.Fatalf("%q splits into %q", key, got)
		}
	})
}

func TestIDs(t *testing.T) {
	longest := strings.Repeat("é", 256)
	for key, want := range map[string]string{
		"a":     "a",
		longest: longest,
		"":      "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
	} {
		if got := string(ID([]byte(key))); got != want {
			t.Errorf("%q has the id %q, want %q", key, got, want)
		}
		if back, known := KeyOf(want); back != key || !known {
			t.Errorf("%q gives the key %q, %v", want, back, known)
		}
	}
	if _, known := KeyOf(string(ID([]byte(longest + "1")))); known {
		t.Error("a hashed id claims to tell its key")
	}
}
