package drift

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"tailrace/indexer/internal/engine"
)

// How far a number may be from the one that was sent, as a share of it.
const (
	// float32Error is a few roundings, since Elasticsearch stores a cosine vector at length 1 and scales it back.
	float32Error = 5e-7
	// shortError is for the 8 or 9 significant bits of bfloat16 and of a sparse vector's weights.
	shortError = 1.0 / 128
)

// A vectorField is one that the engine may keep only in its index, and put back into _source from there.
type vectorField struct {
	tolerance float64
	// onRequest is set for the types that Elasticsearch 9.2 leaves out of a reply unless it is asked for them.
	onRequest bool
	// scaled is set where the vector may come back at length 1, as with OpenSearch's cosinesimil.
	scaled bool
	// semantic is set for semantic_text, which is sent as text.
	semantic bool
}

func vectorFieldOf(field engine.Object) (_ vectorField, isVector bool) {
	switch field["type"] {
	case "dense_vector", "rank_vectors":
		if field["element_type"] == "bfloat16" {
			return vectorField{tolerance: shortError, onRequest: true}, true
		}
		return vectorField{tolerance: float32Error, onRequest: true}, true
	case "sparse_vector":
		return vectorField{tolerance: shortError, onRequest: true}, true
	case "knn_vector": // the space is named in the field or in its method
		return vectorField{tolerance: float32Error, scaled: strings.Contains(fmt.Sprint(field), "cosinesimil")}, true
	case "semantic_text":
		return vectorField{semantic: true}, true
	}
	return vectorField{}, false
}

// LacksVectors reports whether a stored document has to be read again with engine.WithVectors before it is compared.
func (s Storage) LacksVectors(wanted, stored []byte) bool {
	if len(s.vectors) == 0 || wanted == nil || stored == nil {
		return false
	}
	for path, field := range s.vectors {
		// The stored document may have one in an element or under a key that the wanted document has lost.
		if field.onRequest && strings.Contains(path, ".") && !s.isGenerated(path) {
			return true
		}
	}
	c := comparison{Storage: s, absent: map[string]bool{}}
	c.compare("", Decode(wanted), Decode(stored))
	return c.lacksVector
}

func (f vectorField) same(wanted, stored any) bool {
	if stored == (nothing{}) { // no vector is indexed for a null, so none is put back
		return wanted == nil
	}
	if f.semantic { // before 8.18, Elasticsearch wraps the text together with its embeddings
		wrapped, _ := stored.(map[string]any)
		return Same(wanted, stored) || wrapped["inference"] != nil && Same(wanted, wrapped["text"])
	}
	return f.near(wanted, stored, 1) || f.scaled && f.near(wanted, stored, 1/lengthOf(wanted))
}

// near compares the stored numbers with the wanted ones times scale.
func (f vectorField) near(wanted, stored any, scale float64) bool {
	near := func(a, b any) bool { return f.near(a, b, scale) }
	switch wanted := wanted.(type) {
	case map[string]any:
		members, isObject := stored.(map[string]any)
		return isObject && maps.EqualFunc(wanted, members, near)
	case []any:
		items, isArray := stored.([]any)
		return isArray && slices.EqualFunc(wanted, items, near)
	case json.Number:
		other, _ := stored.(json.Number)
		a, errA := wanted.Float64()
		b, errB := other.Float64()
		tolerance := f.tolerance
		if scale != 1 { // the engine has summed the squares as float32
			tolerance *= 20
		}
		return errA == nil && errB == nil && math.Abs(a*scale-b) <= math.Abs(a*scale)*tolerance+math.SmallestNonzeroFloat32
	}
	return wanted == stored
}

// lengthOf gives the Euclidean length of a vector, or 1 if it has none.
func lengthOf(vector any) float64 {
	items, _ := vector.([]any)
	var sum float64
	for _, item := range items {
		number, _ := item.(json.Number)
		value, _ := number.Float64() // what is no number counts as 0, and differs anyway
		sum += value * value
	}
	if sum == 0 {
		return 1
	}
	return math.Sqrt(sum)
}
