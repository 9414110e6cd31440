package seal

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"tailrace/indexer/internal/document"
	"tailrace/internal/change"
)

// AppendList seals the members of a JSON array of references. It sorts them by their sealed form, since the order of
// the plain ones would tell which of two parents has the lower key.
func (s *Sealer) AppendList(dst, list []byte) []byte {
	if s == nil {
		return append(dst, list...)
	}
	s.texts, s.references = s.texts[:0], s.references[:0]
	for len(list) > 0 {
		size, from := change.ValueSize(list), len(s.texts)
		s.texts = s.appendSealed(s.texts, list[:size])
		s.references = append(s.references, s.texts[from:])
		list = list[min(size+1, len(list)):]
	}
	slices.SortFunc(s.references, bytes.Compare)
	for i, reference := range s.references {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, reference...)
	}
	return dst
}

// AppendDocument appends a rendered document with its references sealed.
func (s *Sealer) AppendDocument(dst, rendered []byte) []byte {
	list := listOf(rendered)
	if list == nil {
		return append(dst, rendered...)
	}
	start := offsetIn(rendered, list)
	dst = s.AppendList(append(dst, rendered[:start+1]...), list[1:len(list)-1])
	return append(dst, rendered[start+len(list)-1:]...)
}

// ParentsOf gives the plain references of a rendered document, as the members of a JSON array.
func ParentsOf(rendered []byte) []byte {
	list := listOf(rendered)
	if list == nil {
		return nil
	}
	return list[1 : len(list)-1]
}

func listOf(rendered []byte) []byte {
	if !bytes.HasSuffix(rendered, []byte("}}")) { // the field is an object, and the last; this saves reading most documents
		return nil
	}
	return memberOf(memberOf(rendered, document.OwnField), "parents")
}

// Omit gives a rendered document without the field that holds its references, which is always its last.
func Omit(rendered []byte) []byte {
	own := memberOf(rendered, document.OwnField)
	if own == nil {
		return rendered
	}
	before := rendered[:offsetIn(rendered, own)-len(`"`+document.OwnField+`":`)]
	return slices.Concat(bytes.TrimSuffix(before, []byte(",")), []byte("}"))
}

// Covers reports whether every cascade that would find the rendered document also finds the stored one. The stored
// references may be plain, and there may be more of them: one too many only has the document read again.
func (s *Sealer) Covers(stored, rendered []byte) bool {
	held := map[string]bool{}
	for _, reference := range referencesOf(stored) {
		held[reference] = true
	}
	for _, reference := range referencesOf(rendered) {
		prefix, _, _ := strings.Cut(reference, plainMark)
		if !held[reference] && !held[s.Seal(reference)] && !held[prefix+change.ManyParents] {
			return false
		}
	}
	return true
}

// referencesOf reads a document in any spelling. If its field is not as Tailrace writes it, it has no references.
func referencesOf(encoded []byte) []string {
	var fields map[string]json.RawMessage
	var own struct{ Parents []string }
	if json.Unmarshal(encoded, &fields) != nil || json.Unmarshal(fields[document.OwnField], &own) != nil {
		return nil
	}
	return own.Parents
}

// memberOf gives the part of a compact JSON object that is the value of one member, or nil.
func memberOf(object []byte, name string) []byte {
	for quoted, value := range change.Members(object) {
		if string(quoted[1:len(quoted)-1]) == name {
			return value
		}
	}
	return nil
}

// offsetIn gives where part starts, which must have been sliced from whole.
func offsetIn(whole, part []byte) int { return cap(whole) - cap(part) }
