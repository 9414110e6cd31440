package deploy

import (
	"bytes"
	"encoding/json"
	"flag"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"tailrace/internal/config"
)

// The chart and the operator list no configuration key by hand. Those parts of their files are made here from the JSON
// Schema, and these tests fail until they have been written again.

var update = flag.Bool("update", false, "write the generated parts of the chart and the operator")

const (
	chartSchema = "helm/tailrace/values.schema.json"
	crd         = "operator/manifests/crd.yaml"
	// variable is all that a secret may be, since both keep the file in a ConfigMap.
	variable = `^\$\{\w+\}$`
)

type object = map[string]any

func at(value any, path ...string) object {
	found, _ := value.(object)
	for _, key := range path {
		found, _ = found[key].(object)
	}
	return found
}

// fileSchema gives the JSON Schema as plain JSON values.
func fileSchema(t *testing.T) (schema object) {
	t.Helper()
	text, err := json.Marshal(config.Schema())
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &schema))
	return schema
}

// eachKey visits each key below a schema by its dotted path, with * for a name that the user chooses and for a list's
// items. It follows a reference once, and goes below a key only if visit returns true.
func eachKey(root, schema object, path string, visit func(path string, described object) bool) {
	below := func(name string) string { return strings.TrimPrefix(path+"."+name, ".") }
	if schema["$ref"] != nil && strings.Count(path, ".embed.") == 1 {
		schema = at(root, "definitions", "embed")
	}
	for _, name := range slices.Sorted(maps.Keys(at(schema, "properties"))) {
		if described := at(schema, "properties", name); visit(below(name), described) {
			eachKey(root, described, below(name), visit)
		}
	}
	for _, inner := range []object{at(schema, "additionalProperties"), at(schema, "items")} {
		if inner != nil {
			eachKey(root, inner, below("*"), visit)
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func requireCurrent(t *testing.T, path, want string) {
	t.Helper()
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o600))
	}
	if read(t, path) != want {
		t.Errorf("deploy/%s does not match the keys in internal/config; run `make generate`", path)
	}
}

// TestGeneratedPartsAreCurrent is not parallel, so that it has written the files before the others read them.
func TestGeneratedPartsAreCurrent(t *testing.T) {
	schema, reloadable := fileSchema(t), ""
	eachKey(schema, schema, "", func(path string, _ object) bool {
		if config.IsReloadable(path) {
			reloadable += path + "\n"
		}
		return !config.IsReloadable(path)
	})
	requireCurrent(t, "helm/tailrace/reloadable.txt", reloadable)
	requireCurrent(t, "operator/internal/render/reloadable.txt", reloadable)
	requireCurrent(t, chartSchema, withChartDefinitions(t, read(t, chartSchema)))

	rule := structural(schema, at(schema, "properties", "indexes", "additionalProperties"), true)
	file := structural(schema, schema, true)
	for key := range elsewhereInPipeline {
		delete(at(file, "properties"), key)
	}
	requireCurrent(t, crd, withBlock(t, withBlock(t, read(t, crd), "rule", rule["properties"]), "config", file["properties"]))
}

// elsewhereInPipeline has the keys that spec.config lacks, with what gives them instead.
var elsewhereInPipeline = map[string]string{"indexes": "spec.indexes", "token": "the token's Secret", "token_file": "the token's Secret"}

// withChartDefinitions replaces the definitions that end the chart's schema, which are one line each.
func withChartDefinitions(t *testing.T, text string) string {
	t.Helper()
	schema := fileSchema(t)
	eachKey(schema, schema, "", func(_ string, described object) bool {
		if described["writeOnly"] == true {
			described["type"], described["pattern"] = "string", variable
		}
		return true
	})
	definitions := at(schema, "definitions")
	definitions["file"] = object{
		"properties": schema["properties"], "patternProperties": schema["patternProperties"], "additionalProperties": false,
	}
	const marker = `    "generated": {"$comment": "make generate writes all that follows."}`
	text, _, found := strings.Cut(text, marker)
	require.True(t, found)
	text += marker
	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		encoded, err := json.Marshal(definitions[name])
		require.NoError(t, err)
		text += ",\n    \"" + name + "\": " + string(encoded)
	}
	return text + "\n  }\n}\n"
}

// structural translates a schema for Kubernetes, which takes one type for each value, and no references.
func structural(root, schema object, followReference bool) object {
	anything := object{"type": "object", "x-kubernetes-preserve-unknown-fields": true}
	if schema["$ref"] != nil {
		if !followReference { // Tailrace checks deeper embeds when it reads the file
			return anything
		}
		embed := structural(root, at(root, "definitions", "embed"), false)
		embed["required"] = at(root, "definitions", "embed")["required"]
		return embed
	}
	kind := schema["type"]
	if kinds, ok := kind.([]any); ok {
		kind = kinds[0]
	}
	out := object{"type": kind}
	switch {
	case schema["properties"] != nil:
		properties := object{}
		for name, inner := range at(schema, "properties") {
			properties[name] = structural(root, at(inner), followReference)
		}
		out["properties"] = properties
	case at(schema, "additionalProperties") != nil:
		out["additionalProperties"] = structural(root, at(schema, "additionalProperties"), followReference)
	case kind == "object":
		out = anything
	case kind == "array" && at(schema, "items", "properties") == nil:
		out["items"] = object{"x-kubernetes-int-or-string": true}
	case kind == "array":
		out["items"] = structural(root, at(schema, "items"), followReference)
	case kind == "integer":
		least, _ := schema["minimum"].(float64)
		most, _ := schema["maximum"].(float64)
		out["minimum"], out["maximum"] = int(least), int(most)
	case schema["examples"] != nil:
		out["enum"] = schema["examples"]
	case schema["writeOnly"] == true:
		out["pattern"] = variable
	}
	if schema["description"] != nil {
		out["description"] = schema["description"]
	}
	return out
}

// withBlock replaces what stands between two marking comments of a YAML file.
func withBlock(t *testing.T, text, name string, value any) string {
	t.Helper()
	begin, end := "# begin "+name+", which make generate writes\n", "# end "+name+"\n"
	before, rest, _ := strings.Cut(text, begin)
	_, after, found := strings.Cut(rest, end)
	require.True(t, found, name)
	indent := before[strings.LastIndex(before, "\n")+1:]

	var tree yaml.Node
	require.NoError(t, tree.Encode(value))
	putLeavesOnOneLine(&tree)
	var block bytes.Buffer
	encoder := yaml.NewEncoder(&block)
	encoder.SetIndent(2)
	require.NoError(t, encoder.Encode(&tree))
	return before + begin + indent + strings.ReplaceAll(block.String(), "\n", "\n"+indent) + end + after
}

func putLeavesOnOneLine(n *yaml.Node) (hasProperties bool) {
	for _, child := range n.Content {
		hasProperties = putLeavesOnOneLine(child) || child.Value == "properties" || hasProperties
	}
	if !hasProperties && slices.ContainsFunc(n.Content, func(key *yaml.Node) bool { return key.Value == "type" }) {
		n.Style = yaml.FlowStyle
	}
	return hasProperties
}

func TestPipelineHasEveryKey(t *testing.T) {
	t.Parallel()
	var definition object
	require.NoError(t, yaml.Unmarshal([]byte(read(t, crd)), &definition))
	versions, _ := at(definition, "spec")["versions"].([]any)
	spec := at(versions[0], "schema", "openAPIV3Schema", "properties", "spec")
	has := map[string]bool{}
	eachKey(nil, spec, "", func(path string, _ object) bool {
		has[path] = true
		return true
	})
	schema := fileSchema(t)
	eachKey(schema, schema, "", func(path string, _ object) bool {
		inSpec := strings.HasPrefix(path, "indexes") && has[path]
		assert.True(t, has["config."+path] || inSpec || elsewhereInPipeline[path] != "", "a Pipeline cannot give %s", path)
		return true
	})
}

func TestChartTakesEveryKey(t *testing.T) {
	t.Parallel()
	compiled, err := jsonschema.NewCompiler().Compile(chartSchema)
	require.NoError(t, err)
	validate := func(path string, value any) error {
		var values object
		require.NoError(t, yaml.Unmarshal([]byte(read(t, "helm/tailrace/values.yaml")), &values))
		at(values, "config", "source")["url"], at(values, "config", "target")["url"] = "mysql://u@db/shop", "http://search:9200"
		put(at(values, "config"), strings.Split(path, "."), value)
		return compiled.Validate(values)
	}
	schema := fileSchema(t)
	eachKey(schema, schema, "", func(path string, described object) bool {
		if value := sampleOf(path, described); value != nil {
			assert.NoError(t, validate(path, value), path)
		}
		if described["writeOnly"] == true {
			assert.Error(t, validate(path, "in the clear"), path)
		}
		assert.Error(t, validate(path+"_mistyped", "x"), path)
		return true
	})
}

// sampleOf gives a value for a key, or nil if keys below it have their own. A variable may stand for any single value.
func sampleOf(path string, described object) any {
	switch kinds, _ := described["type"].([]any); {
	case path == "listen":
		return "0.0.0.0:9000"
	case path == "data_dir":
		return "/data"
	case described["properties"] != nil || at(described, "items", "properties") != nil:
		return nil
	case kinds[0] == "object":
		return object{}
	}
	return "${VALUE}"
}

// put sets a key, with what the sections that lead to it require.
func put(section object, path []string, value any) {
	name := path[0]
	switch {
	case len(path) == 1 && name == "sql":
		delete(section, "table")
		section["sql"], section["id"] = value, "id"
	case len(path) == 1:
		section[name] = value
	case name == "clusters":
		section[name] = []any{object{"brokers": "k:1"}}
		put(at(section[name].([]any)[0]), path[2:], value) //nolint:errcheck // it was just set
	default:
		if section[name] == nil {
			section[name] = object{}
			maps.Copy(at(section, name), map[string]object{"*": {"table": "t"}, "kafka": {"brokers": "k:1"}}[name])
		}
		put(at(section, name), path[1:], value)
	}
}
