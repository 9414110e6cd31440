package store

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(dir)
	must(t, err)
	return s
}

func TestADaySurvivesAndKeepsItsWorstSecond(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	spikes := map[int64]float32{noon.Add(-25 * time.Hour).Unix(): 99, noon.Add(-23*time.Hour).Unix() + 5: 42}
	for at := noon.Add(-26 * time.Hour).Unix(); at <= noon.Unix(); at += 5 {
		point := Point{Unix: at, Known: true, Changes: 7}
		point.Lag[2] = spikes[at]
		must(t, s.Record(point, 0))
	}
	must(t, s.Close())

	s = open(t, dir)
	defer func() { must(t, s.Close()) }()
	start, step, points := s.History(noon, Day)
	var sum float32
	for i, point := range points {
		if point == nil || point.Changes != 7 {
			t.Fatalf("point %d is %+v", i, point)
		}
		if sum += point.Lag[2]; point.Lag[2] > 0 && start+int64(i)*step != noon.Add(-23*time.Hour).Unix() {
			t.Errorf("the spike moved to point %d", i)
		}
	}
	if sum != 42 || len(points) > maxPoints {
		t.Fatalf("%d points add up to %v", len(points), sum)
	}
}

func TestDamageIsForgottenAndANewerFormatRefused(t *testing.T) {
	for name, c := range map[string]struct {
		edit    func([]byte) []byte
		want    time.Time
		refusal string
	}{
		"intact":    {edit: func(b []byte) []byte { return b }, want: noon},
		"flipped":   {edit: func(b []byte) []byte { b[headerBytes+3] ^= 1; return b }},
		"cut short": {edit: func(b []byte) []byte { return b[:headerBytes+2] }},
		"zeroed":    {edit: func(b []byte) []byte { clear(b); return b }},
		"version":   {edit: func(b []byte) []byte { b[magicBytes] = 2; return b }},
		"newer":     {edit: func(b []byte) []byte { copy(b, header("TRLAGMRK", 2)); return b }, refusal: "caught-up has format version 2"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s, path := open(t, dir), filepath.Join(dir, "caught-up")
			must(t, s.SetCaughtUp(noon))
			must(t, s.Close())
			content, err := os.ReadFile(path)
			must(t, err)
			must(t, os.WriteFile(path, c.edit(content), 0o600))

			if s, err = Open(dir); c.refusal != "" {
				if err == nil || !strings.Contains(err.Error(), c.refusal) {
					t.Fatalf("got %v", err)
				}
				return
			}
			must(t, err)
			if !s.CaughtUp().Equal(c.want) {
				t.Errorf("got %v, want %v", s.CaughtUp(), c.want)
			}
			must(t, s.Close())
		})
	}
}
