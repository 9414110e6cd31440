// Package render turns a Pipeline into Tailrace's configuration and the objects that run it. It calls no server.
package render

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"reflect"
	"strings"

	"sigs.k8s.io/yaml"

	"tailrace/deploy/operator/internal/api"
)

// TokenKey is the key, in the Secret called Name, of the token that guards a pipeline's API.
const TokenKey = "token"

// A Config is Tailrace's configuration file and the secret files that must lie beside it.
type Config struct {
	Text  string
	Files map[string]api.SecretKey // by file name
}

// NewConfig renders a Pipeline's configuration. Its text holds no secret.
func NewConfig(pipeline *api.Pipeline) (*Config, error) {
	c, spec := &Config{Files: map[string]api.SecretKey{}}, pipeline.Spec
	file := section{
		"source": section{
			"url": spec.Source.URL, "password_file": c.file("source-password", spec.Source.Password), "tls": c.tls("source", spec.Source.TLS),
			"copy_rate": spec.Source.CopyRate, "max_connections": spec.Source.MaxConnections,
		},
		"target": section{
			"url": spec.Target.URL, "user": spec.Target.User, "password_file": c.file("target-password", spec.Target.Password),
			"api_key_file": c.file("target-api-key", spec.Target.APIKey), "tls": c.tls("target", spec.Target.TLS),
		},
		"tables": spec.Tables, "prefix": spec.Prefix, "indexes": spec.Indexes, "consumer": spec.Consumer, "verify": spec.Verify,
		"spot_check": spec.SpotCheck,
		"queue":      c.queue(pipeline),
		"token_file": c.file("token", &api.SecretKey{Name: Name(pipeline), Key: TokenKey}),
		"log":        section{"format": "json"},
	}
	if spec.Tables == nil && spec.Indexes == nil {
		file["tables"] = "*"
	}
	text, err := toYAML(file)
	c.Text = string(text)
	return c, err
}

// A section is a part of the file. Zero values are left out, so that Tailrace's defaults apply.
type section map[string]any

func (s section) MarshalJSON() ([]byte, error) {
	given := maps.Clone(map[string]any(s))
	maps.DeleteFunc(given, func(_ string, value any) bool { return value == nil || reflect.ValueOf(value).IsZero() })
	return json.Marshal(given)
}

// file notes that a secret must be mounted, and returns its path from the configuration file.
func (c *Config) file(name string, key *api.SecretKey) string {
	if key == nil {
		return ""
	}
	c.Files[name] = *key
	return name
}

func (c *Config) tls(server string, tls *api.TLS) any {
	switch {
	case tls == nil:
		return nil
	case *tls == api.TLS{}:
		return true
	}
	return section{
		"ca": c.file(server+"-ca", tls.CA), "cert": c.file(server+"-cert", tls.Cert), "key": c.file(server+"-key", tls.Key),
		"server_name": tls.ServerName,
	}
}

// queue leaves the migrations out, so that declaring one restarts nothing.
func (c *Config) queue(pipeline *api.Pipeline) section {
	queue := pipeline.Spec.Queue
	var clusters []section
	for i, cluster := range queue.Clusters {
		clusters = append(clusters, c.kafka(fmt.Sprint("cluster-", i), &cluster))
	}
	settings := section{
		"flush": queue.Flush, "queues": queue.Queues, "retention": queue.Retention,
		"name": cmp.Or(queue.Name, queueName(pipeline)), "clusters": clusters,
	}
	if queue.Kafka != nil {
		settings["kafka"] = c.kafka("kafka", queue.Kafka)
	} else {
		settings["max_disk"] = queue.Storage.Value() / 5 * 4
	}
	return settings
}

// queueName differs for each Pipeline. Tailrace's own default would make two on like-named databases one pipeline.
func queueName(pipeline *api.Pipeline) string {
	const longest = 48
	name := pipeline.Namespace + "_" + pipeline.Name
	if len(name) <= longest {
		return name
	}
	suffix := fmt.Sprintf("_%08x", crc32.ChecksumIEEE([]byte(name)))
	return name[:longest-len(suffix)] + suffix
}

func (c *Config) kafka(name string, kafka *api.Kafka) section {
	settings := section{"brokers": kafka.Brokers, "tls": c.tls(name, kafka.TLS)}
	if sasl := kafka.SASL; sasl != nil {
		settings["sasl"] = section{"mechanism": sasl.Mechanism, "user": sasl.User, "password_file": c.file(name+"-password", &sasl.Password)}
	}
	return settings
}

func toYAML(file section) ([]byte, error) {
	text, err := json.Marshal(file)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		return nil, err
	}
	return yaml.Marshal(escapeVariables(tree))
}

// escapeVariables keeps a user's ${...} as text, where Tailrace would put a variable in.
func escapeVariables(tree any) any {
	switch tree := tree.(type) {
	case string:
		return strings.ReplaceAll(tree, "${", "$${")
	case []any:
		for i, item := range tree {
			tree[i] = escapeVariables(item)
		}
	case map[string]any:
		for key, value := range tree {
			tree[key] = escapeVariables(value)
		}
	}
	return tree
}
