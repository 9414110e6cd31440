package change

// A Comparison shows one document as MySQL gives it beside what the index holds.
type Comparison struct {
	// HasRow is set if the rule gives a document for the key. Kind is that of the Difference, and empty if there is none.
	HasRow bool
	Kind   string
	// Duplicated is set if the index holds the id under several routing values.
	Duplicated bool
	// Rejection is why the document cannot be built from its row, if it cannot.
	Rejection string
	Fields    []ComparedField
	// Differing and Omitted count the fields that differ, and those that did not fit in Fields.
	Differing, Omitted int
}

// A ComparedField is one value of a document. Both sides are JSON text, so that no reader rounds a long number.
type ComparedField struct {
	// Path has dots between the names of objects, and the position in an array in brackets.
	Path string `json:"path"`
	// MySQL and Index are nil where that side lacks the field.
	MySQL *string `json:"mysql"`
	Index *string `json:"index"`
	// Differs is set where verify finds a difference. Ignored is set for unequal values that verify accepts.
	Differs bool `json:"differs,omitempty"`
	Ignored bool `json:"ignored,omitempty"`
	// Cut is set if only a part of a value is given.
	Cut bool `json:"cut,omitempty"`
}
