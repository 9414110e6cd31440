package render

import (
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
)

// reloadable lists the dotted keys that a running Tailrace takes without a restart. `make generate` writes it.
//
//go:embed reloadable.txt
var reloadable string

// revisionKey holds the revision in the file. Tailrace's status repeats it once that file is in force.
const revisionKey = "x-revision"

// revisionOf names the contents of a file.
func revisionOf(file map[string]any) (string, error) {
	text, err := json.Marshal(file)
	return fmt.Sprintf("%.8x", sha256.Sum256(text)), err
}

// fixedPart gives a file without the keys that a reload applies.
func fixedPart(file map[string]any) map[string]any {
	for key := range strings.FieldsSeq(reloadable) {
		file = without(file, strings.Split(key, "."))
	}
	return file
}

func without(file map[string]any, path []string) map[string]any {
	file = maps.Clone(file)
	if inner, ok := file[path[0]].(map[string]any); ok && len(path) > 1 {
		file[path[0]] = without(inner, path[1:])
	} else if len(path) == 1 {
		delete(file, path[0])
	}
	return file
}
