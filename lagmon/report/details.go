package report

import (
	"time"

	"tailrace/internal/change"
)

// An Event is one element of GET /v1/events. It holds no row data and no keys.
type Event struct {
	At   time.Time `json:"at"`
	Text string    `json:"text"`
	// Trouble is set for an event that may need attention.
	Trouble bool `json:"trouble"`
	// Count is above 1 if the event has repeated. At and Text are then those of the last time.
	Count int `json:"count"`
}

// Rule is the reply of GET /v1/rule.
type Rule struct {
	Index string `json:"index"`
	YAML  string `json:"yaml"`
}

// Comparison is the reply of GET /v1/document.
type Comparison struct {
	Index string `json:"index"`
	ID    string `json:"id"`
	// Document and Parked are as in a Trace.
	Document string `json:"document"`
	Parked   string `json:"parked,omitempty"`
	// Duplicated is set if the index holds the id under several routing values. Document is then Extra.
	Duplicated bool `json:"duplicated,omitempty"`
	// Rejection is why the document cannot be built from its row, if it cannot.
	Rejection string  `json:"rejection,omitempty"`
	Fields    []Field `json:"fields"`
	// Differing counts the fields that differ, and Omitted those that did not fit in Fields.
	Differing int `json:"differing"`
	Omitted   int `json:"omitted"`
}

// A Field is one value of a document, as MySQL gives it and as the index holds it.
type Field = change.ComparedField
