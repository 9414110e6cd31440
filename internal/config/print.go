package config

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// YAML writes a rule with the keys of the file, and with its variables filled in. It starts from the rule's JSON form,
// so a stored key whose name and value are the same in both needs nothing here.
func (x Index) YAML() (string, error) {
	x.Compiled = nil
	encoded, err := json.Marshal(struct {
		Index
		MayAdopt bool     `json:"adopt,omitempty"`
		Names    []string `json:"aliases,omitempty"`
	}{x, x.Adopt, x.Aliases})
	if err != nil {
		return "", err
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	rule, err := nextNode(decoder)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(asInFile(rule)); err != nil {
		return "", err
	}
	err = encoder.Close()
	return text.String(), err
}

// nextNode reads one JSON value, and keeps the order of its members and the digits of its numbers.
func nextNode(decoder *json.Decoder) (*yaml.Node, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	if text, isText := token.(string); isText {
		return textNode(text), nil
	}
	opening, isCollection := token.(json.Delim)
	if !isCollection {
		literal, err := json.Marshal(token)
		return &yaml.Node{Kind: yaml.ScalarNode, Value: string(literal)}, err
	}
	n := &yaml.Node{Kind: yaml.MappingNode}
	if opening == '[' {
		n.Kind, n.Style = yaml.SequenceNode, yaml.FlowStyle
	}
	for decoder.More() {
		child, err := nextNode(decoder)
		if err != nil {
			return nil, err
		}
		n.Content = append(n.Content, child)
	}
	_, err = decoder.Token()
	return n, err
}

func textNode(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: strings.ReplaceAll(text, "${", "$${")}
}

// asInFile respells the JSON form of a rule or of an embed.
func asInFile(rule *yaml.Node) *yaml.Node {
	respelled := &yaml.Node{Kind: yaml.MappingNode}
	var database string
	for i := 0; i < len(rule.Content); i += 2 {
		key, value := rule.Content[i], rule.Content[i+1]
		switch key.Value {
		case "name":
			continue
		case "database":
			database = value.Value
			continue
		case "table":
			if value.Value == "" {
				continue
			}
			if value.Value = quotePart(value.Value); database != "" {
				value.Value = quotePart(database) + "." + value.Value
			}
		case "fields":
			value = byName(value, func(field *yaml.Node) *yaml.Node { return memberNode(field, "sql") })
		case "embeds":
			key, value = textNode("embed"), byName(value, asInFile)
		}
		respelled.Content = append(respelled.Content, key, value)
	}
	return respelled
}

// byName turns a list of objects into a map from the name of each to its value.
func byName(list *yaml.Node, valueOf func(*yaml.Node) *yaml.Node) *yaml.Node {
	named := &yaml.Node{Kind: yaml.MappingNode}
	for _, item := range list.Content {
		named.Content = append(named.Content, memberNode(item, "name"), valueOf(item))
	}
	return named
}

func memberNode(object *yaml.Node, key string) *yaml.Node {
	for i := 0; i < len(object.Content); i += 2 {
		if object.Content[i].Value == key {
			return object.Content[i+1]
		}
	}
	return textNode("")
}

var needsBackticks = regexp.MustCompile("[.`]|^\\s|\\s$")

// quotePart is the reverse of unquote.
func quotePart(name string) string {
	if needsBackticks.MatchString(name) {
		return "`" + strings.ReplaceAll(name, "`", "``") + "`"
	}
	return name
}
