package config

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Fixed has the settings that a reload cannot change, as JSON by their dotted keys. Each secret is replaced by the same
// text, so it may be sent to another process.
type Fixed map[string]json.RawMessage

const hiddenSecret = "${SECRET}"

// Fixed gives those of c.
func (c *Config) Fixed() Fixed {
	fixed := Fixed{}
	for key, text := range c.loading.fixed {
		described := sectionOf(rootKeys)
		for name := range strings.SplitSeq(key, ".") {
			described = described.property(name)
		}
		var value any
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		_ = decoder.Decode(&value) // the reader has written it
		fixed[key], _ = json.Marshal(withoutSecrets(value, described))
	}
	return fixed
}

func (f form) property(name string) form {
	properties, _ := f["properties"].(form)
	described, _ := properties[name].(form)
	return described
}

// withoutSecrets gives a value as a file would have it, with an unset variable for each secret.
func withoutSecrets(value any, described form) any {
	if described["writeOnly"] == true {
		return hiddenSecret
	}
	switch value := value.(type) {
	case map[string]any:
		for name, inner := range value {
			value[name] = withoutSecrets(inner, described.property(name))
		}
	case []any:
		item, _ := described["items"].(form)
		for i, inner := range value {
			value[i] = withoutSecrets(inner, item)
		}
	case string:
		urls := splitURLs(strings.ReplaceAll(value, "${", "$${"))
		for i, url := range urls {
			scheme, credentials, rest := cutCredentials(url)
			if user, _, hasPassword := strings.Cut(credentials, ":"); hasPassword {
				urls[i] = scheme + user + ":" + hiddenSecret + "@" + rest
			}
		}
		return strings.Join(urls, ",")
	}
	return value
}

// NeedRestart is the function of that name for a configuration that runs in another process. It cannot tell that a
// secret has changed.
func (f Fixed) NeedRestart(next *Config) ([]string, error) {
	running, err := f.parse()
	if err != nil {
		return nil, err
	}
	alike, err := next.Fixed().parse()
	if err != nil {
		return nil, err
	}
	return NeedRestart(running, alike), nil
}

// parse reads the settings as a file, with a rule to make it complete.
func (f Fixed) parse() (*Config, error) {
	file := map[string]any{"indexes": json.RawMessage(`{"any": {"table": "any.any"}}`)}
	for key, value := range f {
		section, path := file, strings.Split(key, ".")
		for _, name := range path[:len(path)-1] {
			inner, exists := section[name].(map[string]any)
			if !exists {
				inner = map[string]any{}
				section[name] = inner
			}
			section = inner
		}
		section[path[len(path)-1]] = value
	}
	text, err := json.Marshal(file)
	if err != nil {
		return nil, err
	}
	r, err := newReader("the running settings", text, func(string) (string, bool) { return "", false })
	if err != nil {
		return nil, err
	}
	r.offline = true
	c, err := readConfig(r)
	if err != nil {
		return nil, fmt.Errorf("%s; run the same version of Tailrace as the running process", err.Error())
	}
	return c, nil
}
