// Package render turns a Pipeline into Tailrace's configuration and the objects that run it. It calls no server.
package render

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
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
	// Revision names the whole file, and FixedRevision the part that a reload cannot apply.
	Revision, FixedRevision string
	// Certificate is the name in Files of the one with which the pods serve HTTPS, or empty for HTTP.
	Certificate string

	own ownSettings
}

// ownSettings are those of spec.config that the pods have to be made for.
type ownSettings struct {
	Listen  string `json:"listen"`
	DataDir string `json:"data_dir"`
	TLS     struct{ Cert string }
	Queue   struct{ URL string }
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
			"url": spec.Target.URL, "cloud_id": spec.Target.CloudID,
			"user": spec.Target.User, "password_file": c.file("target-password", spec.Target.Password),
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
	if err := c.takeOwn(spec); err != nil {
		return c, err
	}
	return c, c.write(file, spec.Config)
}

// takeOwn reads what the user has given beside the operator's own settings.
func (c *Config) takeOwn(spec api.Spec) error {
	for _, name := range slices.Sorted(maps.Keys(spec.Files)) {
		if _, taken := c.Files[name]; taken || name == configFile {
			return fmt.Errorf("the operator uses the file name %q itself; choose another in files", name)
		}
		c.Files[name] = spec.Files[name]
	}
	if spec.Config == nil {
		return nil
	}
	if err := json.Unmarshal(spec.Config, &c.own); err != nil {
		return err
	}
	c.Certificate = c.own.TLS.Cert
	if _, given := c.Files[c.Certificate]; c.Certificate != "" && !given {
		return fmt.Errorf("config.tls.cert names the file %q; add it to files", c.Certificate)
	}
	if !listenPattern.MatchString(c.own.Listen) {
		return errors.New("config.listen must be every address with a port that needs no privilege, such as 0.0.0.0:9000")
	}
	return nil
}

var listenPattern = regexp.MustCompile(`^$|^(0\.0\.0\.0|\[::\])?:[0-9]{4,5}$`)

// port is the one on which the pods listen.
func (c *Config) port() int32 {
	number, err := strconv.ParseInt(c.own.Listen[strings.LastIndex(c.own.Listen, ":")+1:], 10, 32)
	if err != nil {
		return port
	}
	return int32(number)
}

// write makes the text. Only in more, which is spec.config, does ${NAME} stand for a variable.
func (c *Config) write(rendered section, more json.RawMessage) error {
	file, err := toTree(rendered)
	if err != nil {
		return err
	}
	over, err := toTree(more)
	if err != nil {
		return err
	}
	escapeVariables(file)
	overlay(file, over)
	if c.FixedRevision, err = revisionOf(fixedPart(file)); err != nil {
		return err
	}
	if c.Revision, err = revisionOf(file); err != nil {
		return err
	}
	file[revisionKey] = c.Revision
	text, err := yaml.Marshal(file)
	c.Text = string(text)
	return err
}

func overlay(file, over map[string]any) {
	for key, value := range over {
		below, isSection := file[key].(map[string]any)
		if inner, ok := value.(map[string]any); ok && isSection {
			overlay(below, inner)
		} else {
			file[key] = value
		}
	}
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

func toTree(value any) (tree map[string]any, err error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&tree)
	return tree, err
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
