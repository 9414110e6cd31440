package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

// newValidator gives a function that checks the text of a file against the schema, as an editor would.
func newValidator(t *testing.T) func(text string) error {
	t.Helper()
	decode := func(value any) any {
		encoded, err := json.Marshal(value)
		require.NoError(t, err)
		decoded, err := jsonschema.UnmarshalJSON(bytes.NewReader(encoded))
		require.NoError(t, err)
		return decoded
	}
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("tailrace.schema.json", decode(Schema())))
	compiled, err := compiler.Compile("tailrace.schema.json")
	require.NoError(t, err)
	return func(text string) error {
		var file any
		require.NoError(t, yaml.Unmarshal([]byte(text), &file), text)
		return compiled.Validate(decode(file))
	}
}

var (
	yamlBlock     = regexp.MustCompile("(?s)```yaml\n(.*?)```")
	configuration = regexp.MustCompile(`(?m)^(source|target|indexes|queue|alerts|spot_check|verify|prefix):`)
)

// examples finds each configuration in the repository's files and pages, by its place.
func examples(t *testing.T) map[string]string {
	t.Helper()
	found := map[string]string{}
	require.NoError(t, filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		kind := filepath.Ext(path)
		if err != nil || entry.IsDir() || kind != ".md" && kind != ".yaml" && kind != ".yml" {
			return err
		}
		text, err := os.ReadFile(path)
		blocks := [][]string{{"", string(text)}}
		if kind == ".md" {
			blocks = yamlBlock.FindAllStringSubmatch(string(text), -1)
		}
		for i, block := range blocks {
			if configuration.MatchString(block[1]) {
				found[fmt.Sprint(path, " ", i+1)] = block[1]
			}
		}
		return err
	}))
	return found
}

func TestEveryExamplePassesTheSchema(t *testing.T) {
	t.Parallel()
	validate, all := newValidator(t), examples(t)
	require.Contains(t, all, "../../docs/examples/wordpress/tailrace.yaml 1")
	require.Contains(t, all, "../../docs/configuration.md 1")
	for place, text := range all {
		// Inside {...}, Tailrace takes a ${NAME} without quotes, which YAML does not.
		assert.NoError(t, validate(bareVariable.ReplaceAllString(text, "x")), place)
	}
}

func TestSchemaAndReaderAgree(t *testing.T) {
	t.Parallel()
	validate := newValidator(t)
	rule := func(keys string) string { return sourceLine + targetLine + "indexes: {p: {" + keys + "}}" }
	for text, valid := range map[string]bool{
		minimal + "x-shared: {anything: 1}": true,
		minimal + "spot_check: off":         true,
		minimal + "verify:":                 true,
		minimal + "queue: {queues: '${N}', max_disk: 1.5 GB, flush: SYNC}": true,
		minimal + "queue: {retention: 7d}\nverify: {every: 1h30m}":         true,
		rule("table: 2024, columns: 'a, b', hide_secrets: yes"):            true,
		rule("table: shop_*.p, sql: SELECT id FROM p, id: id"):             true,
		rule("sql: SELECT id FROM p, id: id"):                              true,

		minimal + "sorce: {}":                                                   false,
		minimal + "queue: {flush: always}":                                      false,
		minimal + "queue: {queues: many}":                                       false,
		minimal + "queue: {max_disk: big}":                                      false,
		minimal + "queue: {retention: 3}":                                       false,
		minimal + "queue: {kafka: {brokers: ['k:1'], sasl: {username: u}}}":     false,
		minimal + "spot_check: sometimes":                                       false,
		minimal + "log: json":                                                   false,
		rule("table: p, colums: [a]"):                                           false,
		rule("table: p, columns: {a: b}"):                                       false,
		rule("table: p, mapping: {a: keyword}"):                                 false,
		rule("where: a > 1"):                                                    false,
		rule("sql: SELECT id FROM p"):                                           false,
		rule("table: p, sql: SELECT id FROM p, id: id"):                         false,
		rule("table: p, many: true"):                                            false,
		rule("table: p, embed: {e: {many: true}}"):                              false,
		rule("table: p, embed: {e: {table: e, embed: {f: {table: f, id: a}}}}"): false,
	} {
		_, err := Parse("t.yaml", []byte(text), env("N=4"))
		assert.Equal(t, valid, err == nil, "the reader says %v to %s", err, text)
		assert.Equal(t, valid, validate(text) == nil, "the schema on %s", text)
	}
}

// eachKey visits each described key, with a function that gives a whole file in which that key has a value.
func eachKey(section form, path string, file func(value string) string, visit func(path string, described form, file func(value string) string)) {
	const (
		kafka = "brokers: 'k:1'"
		rule  = "table: p"
	)
	needs := map[string]string{
		"source": "url: 'mysql://u@db/shop'", "target": "url: 'https://es'", "target.aws": "region: r", "indexes.*": rule, "indexes.*.embed.*": rule,
		"queue.kafka": kafka, "queue.clusters.*": kafka, "queue.kafka.sasl": "user: u, password: p", "queue.clusters.*.sasl": "user: u, password: p",
		"": "source: {url: 'mysql://u@db/shop'}, target: {url: 'https://es'}, indexes: {p: {table: p}}",
	}
	below := func(name string) string { return strings.TrimPrefix(path+"."+name, ".") }
	if section["$ref"] != nil && strings.Count(path, "embed") == 1 {
		section = sectionOf(embedKeys)
	}
	properties, _ := section["properties"].(form)
	for name := range properties {
		inner := func(value string) string { return file(fmt.Sprintf("{<<: {%s}, %s: %s}", needs[path], name, value)) }
		visit(below(name), section.property(name), inner)
		eachKey(section.property(name), below(name), inner, visit)
	}
	if value, ok := section["additionalProperties"].(form); ok {
		eachKey(value, below("*"), func(value string) string { return file("{p: " + value + "}") }, visit)
	}
	if item, ok := section["items"].(form); ok {
		eachKey(item, below("*"), func(value string) string { return file("[" + value + "]") }, visit)
	}
}

func TestEachKeyIsDescribedAsItIsRead(t *testing.T) {
	t.Parallel()
	seen := map[string]bool{}
	eachKey(sectionOf(rootKeys), "", func(value string) string { return value }, func(path string, described form, file func(string) string) {
		seen[path] = true
		assert.Regexp(t, `^\S.+\.$`, described["description"], path)
		var want string
		switch types, _ := described["type"].([]string); {
		case described["examples"] != nil:
			choices, _ := described["examples"].([]string)
			want = "must be one of " + strings.Join(choices, ", ") + ", not"
		case types[0] == "integer" && described["maximum"] == unbounded:
			want = fmt.Sprintf("must be a whole number, %d or more", described["minimum"])
		case types[0] == "integer":
			want = fmt.Sprintf("must be a whole number from %d to %d", described["minimum"], described["maximum"])
		case types[0] == "boolean":
			want = "must be true or false"
		default:
			return
		}
		_, err := Parse("t.yaml", []byte(file("nonsense")), env())
		assert.ErrorContains(t, err, want, path)
	})
	for _, o := range pipelineOptions {
		assert.Contains(t, seen, o.key, "the flag --%s", o.flag)
	}
	assert.Contains(t, seen, "indexes.*.embed.*.limit")
}
