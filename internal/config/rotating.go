package config

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"tailrace/internal/secret"
)

// fromFiles makes a secret from the files that the nodes name. They must be right now, and may change later.
func fromFiles[T any](r *reader, setting string, files []*node, parse func(contents [][]byte) (T, error)) *secret.Value[T] {
	paths, contents := make([]string, len(files)), make([][]byte, len(files))
	for i, n := range files {
		paths[i], contents[i] = r.path(n), r.contents(n)
	}
	first, err := parse(contents)
	if err != nil {
		r.failf(files[0], "%w", err)
	}
	return secret.FromFiles(setting, first, paths, parse)
}

// A cleaner checks the text of the secret that a setting gives, and returns it as it is to be used.
type cleaner func(setting, text string) (string, error)

func verbatim(_, text string) (string, error) { return text, nil }

// oneLine is the cleaner of a secret that travels in an HTTP header.
func oneLine(setting, text string) (string, error) {
	text = strings.TrimSpace(text)
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", fmt.Errorf("%s must be one line without control characters", setting)
	}
	return text, nil
}

// secret reads key or key_file, unless the URL at address gives that part and comes from a higher layer.
// It gives nil for a secret that is left out or empty.
func (r *reader) secret(parent *node, key string, address *node, inURL string, clean cleaner) *secret.Text {
	if inURL == "" {
		address = nil
	}
	chosen := r.winner(address, parent.get(key), parent.get(key+"_file"))
	switch {
	case chosen == nil:
		return nil
	case chosen == address:
		return secret.Fixed(chosen.setting(), inURL)
	case chosen.key != key:
		return fromFiles(r, chosen.setting(), []*node{chosen}, func(contents [][]byte) (string, error) {
			text, err := clean(key, strings.TrimRight(strings.TrimPrefix(string(contents[0]), "\uFEFF"), "\r\n"))
			if text == "" && err == nil {
				err = fmt.Errorf("the file that %s names is empty", chosen.path())
			}
			return text, err
		})
	}
	text, err := clean(key, r.text(chosen))
	if err != nil {
		r.failf(chosen, "%w", err)
	}
	if text == "" {
		return nil
	}
	return secret.Fixed(chosen.setting(), text)
}

// setting names a node as the user gave it: by its key in the file, or by its flag or variable.
func (n *node) setting() string {
	if n.layer == fromFile {
		return n.path()
	}
	return n.source
}

// CheckSecretFiles looks at each file with a secret or a certificate, and says which cannot be used now.
func (c *Config) CheckSecretFiles() error {
	problems := []error{
		c.Source.Password.Problem(), c.Source.TLS.Problem(), c.Target.Password.Problem(), c.Target.APIKey.Problem(), c.Target.TLS.Problem(),
		c.Token.Problem(), c.TLS.Problem(), c.Queue.TLS.Problem(), c.Alerts.Webhook.Problem(),
	}
	clusters := c.Queue.Clusters
	if c.Queue.Kafka != nil {
		clusters = append([]Kafka{*c.Queue.Kafka}, clusters...)
	}
	for _, cluster := range clusters {
		problems = append(problems, cluster.TLS.Problem())
		for _, text := range cluster.SASL.secrets() {
			problems = append(problems, text.Problem())
		}
	}
	return errors.Join(problems...)
}
