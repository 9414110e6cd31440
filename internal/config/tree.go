package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 4 << 20
	// maxNodes and maxDepth also stop aliases that multiply or that contain themselves.
	maxNodes = 500_000
	maxDepth = 100
)

// A layer is where a value came from. A higher one wins.
type layer int

const (
	fromFile layer = iota
	fromVariable
	fromFlag
)

// A node is a value of the file, with aliases and merges resolved, or of a flag or variable laid over it.
// A nil node is a setting that was left out.
type node struct {
	kind     yaml.Kind
	tag      string
	text     string // a scalar, before variables are put in
	quoted   bool
	children []*node // a list's items or a map's values
	key      string  // in the parent map
	inBraces bool    // the parent map is written as {a: b}
	parent   *node
	replaced *node // the scalar that stood here until a flag or variable set a key below it
	layer    layer
	source   string // the file, flag or variable
	line     int
	unknown  bool // offline, its value depends on an unset variable or on a file
}

func (n *node) null() bool { return n == nil || n.tag == "!!null" }

// child gives the entry of a map, even an empty one.
func (n *node) child(key string) *node {
	if n == nil || n.kind != yaml.MappingNode {
		return nil
	}
	for _, child := range n.children {
		if child.key == key {
			return child
		}
	}
	return nil
}

// get gives the value of a key, or nil if it is missing or empty.
func (n *node) get(key string) *node {
	if child := n.child(key); !child.null() {
		return child
	}
	return nil
}

// path names a node in messages: "source.tls.ca".
func (n *node) path() string {
	var keys []string
	for ; n != nil; n = n.parent {
		if n.key != "" {
			keys = append(keys, n.key)
		}
	}
	if len(keys) == 0 {
		return "the configuration"
	}
	slices.Reverse(keys)
	return strings.Join(keys, ".")
}

// YAML ends a plain value at a brace inside {...} and [...], so the braces of ${VAR} cross the parser as private-use characters.
var (
	bareVariable   = regexp.MustCompile(`\$\{(\w+)\}`)
	maskedVariable = regexp.MustCompile("\\$\uE7B0(\\w+)\uE7B1")
)

// So do those of {database}.
const maskedPlaceholder = "\uE7B0database\uE7B1"

func mask(text []byte) []byte {
	text = bareVariable.ReplaceAll(text, []byte("$$\uE7B0${1}\uE7B1"))
	return bytes.ReplaceAll(text, []byte(databasePlaceholder), []byte(maskedPlaceholder))
}

func unmask(text string) string {
	return strings.ReplaceAll(maskedVariable.ReplaceAllString(text, "$${${1}}"), maskedPlaceholder, databasePlaceholder)
}

// parseTree reads one YAML document. An empty one gives an empty map.
func parseTree(file string, data []byte) (*node, error) {
	text, err := decodeText(file, data)
	if err != nil {
		return nil, err
	}
	root := &node{kind: yaml.MappingNode, source: file}
	decoder := yaml.NewDecoder(bytes.NewReader(mask(text)))
	for found := false; ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, syntaxError(file, text, err)
		}
		builder := treeBuilder{file: file}
		if len(document.Content) == 0 || document.Content[0].ShortTag() == "!!null" {
			continue
		}
		if found {
			return nil, builder.errorf(&document, "a second YAML document starts here; remove the --- and keep one set of keys")
		}
		if root, err = builder.build(document.Content[0], 0); err != nil {
			return nil, err
		}
		if root.kind != yaml.MappingNode {
			return nil, builder.errorf(document.Content[0], "expected keys such as source:, target: and indexes:")
		}
		found = true
	}
}

// Text copied from a web page brings spaces that look ordinary, but that YAML and SQL take for letters.
const (
	oddSpaces   = "\u00A0\u2002\u2003\u2007\u2009\u200B\u202F\u3000"
	oddSpaceFix = "a no-break or other special space stands where a plain one belongs; type the spaces again"
)

var oddSpaceInLayout = regexp.MustCompile(`^ *(- *|\w+: *)?[` + oddSpaces + `]`)

// decodeText gives UTF-8 without a byte order mark and with \n for every line end.
func decodeText(file string, data []byte) ([]byte, error) {
	if len(data) > maxFileBytes {
		return nil, &Error{File: file, Err: fmt.Errorf("larger than %d MiB, the limit for a configuration", maxFileBytes>>20)}
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, &Error{File: file, Err: fmt.Errorf("%w; save the file as UTF-8", err)}
	}
	data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	data = bytes.TrimSuffix(data, []byte{0x1A}) // the end-of-file mark of DOS tools
	lines := bytes.Split(data, []byte("\n"))
	for i, line := range lines {
		if !utf8.Valid(line) || bytes.ContainsFunc(line, func(r rune) bool { return r < ' ' && r != '\t' }) {
			return nil, &Error{File: file, Line: i + 1, Err: errors.New("this line is not UTF-8 text; save the file as UTF-8")}
		}
		if oddSpaceInLayout.Match(line) {
			return nil, &Error{File: file, Line: i + 1, Err: errors.New(oddSpaceFix)}
		}
		if bytes.HasPrefix(line, []byte("```")) {
			return nil, &Error{File: file, Line: i + 1, Err: errors.New("this line is a Markdown code fence; remove both fences")}
		}
		if len(bytes.Trim(line, "\t")) == 0 {
			lines[i] = nil // YAML refuses a tab even on an empty line
		}
	}
	return bytes.Join(lines, []byte("\n")), nil
}

var (
	syntaxMessage = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	tabIndent     = regexp.MustCompile(`(?m)^ *\t`)
)

func syntaxError(file string, text []byte, err error) error {
	lineAt := func(offset int) int { return 1 + bytes.Count(text[:max(offset, 0)], []byte("\n")) }
	line, problem := 0, err.Error()
	if match := syntaxMessage.FindStringSubmatch(problem); match != nil {
		line, _ = strconv.Atoi(match[1])
		problem = match[2]
	}
	fix := "check the indentation here and just below, and put quotes around a value that holds \": \" or starts with a symbol"
	if match := unknownAnchor.FindStringSubmatch(problem); match != nil {
		// The name is left out: it may be a password that starts with *.
		line, problem, fix = lineAt(bytes.Index(text, []byte("*"+match[1]))), "an alias of no anchor", "put quotes around a value that starts with *"
	} else if tab := tabIndent.FindIndex(text); tab != nil && lineAt(tab[0]) <= line+1 {
		line, problem, fix = lineAt(tab[0]), "a tab in the indentation", "indent with spaces"
	}
	return &Error{File: file, Line: max(line, 1), Err: fmt.Errorf("not valid YAML: %s; %s", problem, fix)}
}

type treeBuilder struct {
	file  string
	nodes int
}

func (b *treeBuilder) errorf(at *yaml.Node, format string, args ...any) error {
	return &Error{File: b.file, Line: at.Line, Err: fmt.Errorf(format, args...)}
}

func (b *treeBuilder) build(from *yaml.Node, depth int) (*node, error) {
	if b.nodes++; b.nodes > maxNodes || depth > maxDepth {
		return nil, b.errorf(from, "more than %d values or %d levels; look for an alias that repeats itself", maxNodes, maxDepth)
	}
	if from.Kind == yaml.AliasNode {
		return b.build(from.Alias, depth+1)
	}
	n := &node{kind: from.Kind, tag: from.ShortTag(), text: unmask(from.Value), quoted: from.Style != 0, source: b.file, line: from.Line}
	tagged := from.Style&yaml.TaggedStyle != 0 && n.tag != "!!str"
	if tagged || from.Anchor != "" && n.null() {
		return nil, b.errorf(from, "YAML reads a leading ! or & as a tag or an anchor; put quotes around the value")
	}
	if from.Kind == yaml.MappingNode {
		return n, b.fillMap(n, from, depth)
	}
	for _, item := range from.Content {
		child, err := b.build(item, depth+1)
		if err != nil {
			return nil, err
		}
		child.parent = n
		n.children = append(n.children, child)
	}
	return n, nil
}

func (b *treeBuilder) fillMap(n *node, from *yaml.Node, depth int) error {
	lines := map[string]int{}
	var merged []*node
	for pair := range slices.Chunk(from.Content, 2) {
		key := pair[0]
		if key.Kind != yaml.ScalarNode || key.Value == "" {
			return b.errorf(key, "a key must be a name; put quotes around a value that starts with { or [")
		}
		child, err := b.build(pair[1], depth+1)
		if err != nil {
			return err
		}
		if key.ShortTag() == "!!merge" {
			maps := []*node{child}
			if child.kind == yaml.SequenceNode {
				maps = child.children
			}
			for _, m := range maps {
				if m.kind != yaml.MappingNode {
					return b.errorf(key, "<< takes a map or a list of maps, such as <<: *defaults")
				}
				merged = append(merged, m.children...)
			}
			continue
		}
		child.key, child.line, child.parent, child.inBraces = unmask(key.Value), key.Line, n, from.Style&yaml.FlowStyle != 0
		if first, twice := lines[child.key]; twice && !child.cutAtComma() {
			return b.errorf(key, "%q is given twice, first on line %d; keep one", child.key, first)
		}
		lines[child.key] = key.Line
		n.children = append(n.children, child)
	}
	for _, child := range merged {
		if _, given := lines[child.key]; !given {
			lines[child.key], child.parent = child.line, n
			n.children = append(n.children, child)
		}
	}
	return nil
}

// cutAtComma spots the tail of a value that YAML took for a key, as the "b)" of {f: CONCAT(a, b)}.
// It may be part of a password, so it is never printed.
func (n *node) cutAtComma() bool { return n.inBraces && n.null() && n.text == "" }
