package examples

import (
	"reflect"
	"slices"
	"testing"

	"tailrace/integration/servers"
)

func TestExamplesUnderWrites(t *testing.T) {
	t.Parallel()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, e, servers.MySQL(t))
			if result := s.Standalone("check"); result.Code != 0 {
				t.Fatalf("check gave exit status %d:\n%s", result.Code, result.Output())
			}
			s.Start()
			before := s.requireRight("the first copy")
			for i, statement := range slices.Concat(s.statements("one_row.sql"), s.statements("many_rows.sql")) {
				s.exec(statement)
				if i%10 == 9 {
					s.Kill()
					s.Start()
				}
				after := s.requireRight(statement)
				if reflect.DeepEqual(before, after) {
					t.Errorf("this tests nothing, because it changes no document: %s", statement)
				}
				before = after
			}
			s.Do("verify")
		})
	}
}
