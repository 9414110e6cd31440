package document

import (
	"tailrace/internal/change"
	"tailrace/internal/jsontext"
	"tailrace/internal/schema"
)

// This file has the fields that a rule's origin asks for, which hold the names of the root row's database and table.

// placeOrigin maps them, if the entry is the root.
func (l *Layout) placeOrigin(properties Object, n *node) error {
	for _, name := range []string{l.Rule.OriginFields.Database, l.Rule.OriginFields.Table} {
		if name == "" || n.parent != nil {
			continue
		}
		if properties[name] != nil {
			return l.Rule.Origin.Errorf("origin", "", "documents have a field %q already: give origin another name, or exclude or rename that column", name)
		}
		if err := place(properties, n, name, Object{"type": "keyword"}); err != nil {
			return err
		}
	}
	return nil
}

// originField gives the field for one of the members by which a record names its origin. It is "" if the rule has none.
func (l *Layout) originField(member string) (field string, isOrigin bool) {
	switch member {
	case change.OriginDatabase:
		return l.Rule.OriginFields.Database, true
	case change.OriginTable:
		return l.Rule.OriginFields.Table, true
	}
	return "", false
}

// appendOrigin adds them to an object that is still open.
func (l *Layout) appendOrigin(dst []byte, root schema.Name) []byte {
	if field := l.Rule.OriginFields.Database; field != "" {
		dst = jsontext.AppendString(append(separate(dst), memberOf(field)...), []byte(root.Database))
	}
	if field := l.Rule.OriginFields.Table; field != "" {
		dst = jsontext.AppendString(append(separate(dst), memberOf(field)...), []byte(root.Table))
	}
	return dst
}
