package reverse

import (
	"fmt"
	"strings"
	"time"

	"tailrace/internal/schema"
)

// dateTerm is for a date that is joined to another kind of date, or to text. MySQL reads both as a DATETIME, and an
// index may then round it or cut off its time of day, so the term takes that whole day.
func (e *Equality) dateTerm(key string) term {
	moment, isDate := parseDate(key)
	if !isDate || e.Changed.Kind == schema.Binary || e.Searched.Kind == schema.Enum || e.Searched.Kind == schema.Set {
		return everyRow // MySQL reads many more spellings, and takes text that is no date for the zero date
	}
	searched := e.SQL
	if familyOf(e.Searched) == texts {
		searched = "CAST(" + searched + " AS DATETIME(6))"
	}
	first, last := moment.Add(-time.Second).Format(time.DateOnly), moment.Add(time.Second).Format(time.DateOnly)
	return term{left: fmt.Sprintf("%s BETWEEN '%s 00:00:00' AND '%s 23:59:59.999999'", searched, first, last)}
}

// parseDate reads the usual spellings of a date, in the years that every type of date holds with a day to spare.
func parseDate(key string) (moment time.Time, ok bool) {
	text := strings.Replace(strings.TrimSuffix(key, "Z"), "T", " ", 1)
	moment, err := time.Parse(time.DateTime, text)
	if err != nil {
		moment, err = time.Parse(time.DateOnly, text)
	}
	return moment, err == nil && moment.Year() > 1000 && moment.Year() < 9999
}
