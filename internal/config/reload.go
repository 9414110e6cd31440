package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// reloadable are the keys that a running process can take on. A key stands for all below it too.
var reloadable = []string{"indexes", "tables", "prefix", "verify", "spot_check", "alerts", "source.copy_rate", "log.level"}

// IsReloadable reports whether a change of a dotted key takes effect without a restart.
func IsReloadable(key string) bool {
	return slices.ContainsFunc(reloadable, func(each string) bool { return key == each || strings.HasPrefix(key, each+".") })
}

// A loading is how a Config came about.
type loading struct {
	again func() (*Config, error)
	// fixed has the value of each key that is not reloadable, as it was written. For a secret or a certificate in a
	// file, that is the file's name.
	fixed map[string]string
}

// LoadAgain reads the configuration from the same file, flags and variables as c. If c came from no file, a file that
// has appeared since is not read. Every error is an *Error.
func (c *Config) LoadAgain() (*Config, error) {
	if c.loading.again == nil {
		return c, nil
	}
	return c.loading.again()
}

// fixedValues gives the values for loading.fixed. It is for a reader that has accepted the configuration.
func fixedValues(r reader) map[string]string {
	values := map[string]string{}
	var walk func(n *node)
	walk = func(n *node) {
		switch key := n.path(); {
		case n.null() || IsReloadable(key) || strings.HasPrefix(key, "x-"):
		case n.kind == yaml.MappingNode:
			for _, child := range n.children {
				walk(child)
			}
		default:
			values[key] = string(r.json(n))
		}
	}
	walk(r.root)
	return values
}

// NeedRestart gives the sorted, dotted keys that differ between two configurations and cannot be reloaded. What a file
// with a secret or a certificate holds is no difference.
func NeedRestart(running, next *Config) []string {
	before, after := running.loading.fixed, next.loading.fixed
	all := map[string]string{}
	maps.Copy(all, before)
	maps.Copy(all, after)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool {
		section, _, _ := strings.Cut(key, ".")
		meant := running.fixedSection(section) // a default that is spelled out changes nothing
		return before[key] == after[key] || meant != nil && reflect.DeepEqual(meant, next.fixedSection(section))
	})
}

// fixedSection gives what a top-level key means, less its reloadable parts, or nil if only its text can tell.
func (c *Config) fixedSection(key string) any {
	source := c.Source
	source.CopyRate = 0
	return map[string]any{
		"source": source, "target": c.Target, "data_dir": c.DataDir, "listen": c.Listen, "queue": c.Queue, "consumer": c.Consumer, "log": c.Log.Format,
	}[key]
}

// Differences gives the dotted keys that differ between two configurations: each index as indexes.NAME, then the other
// reloadable keys, and then those of NeedRestart.
func Differences(running, next *Config) []string {
	before, after := running.reloadableValues(), next.reloadableValues()
	all := maps.Clone(before)
	maps.Copy(all, after)
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool { return before[key] == after[key] })
	return append(keys, NeedRestart(running, next)...)
}

func (c *Config) reloadableValues() map[string]string {
	values := map[string]string{}
	set := func(key string, value any) {
		encoded, _ := json.Marshal(value) // the reader has made each part
		values[key] = string(encoded)
	}
	for _, rule := range c.Pipeline().Indexes {
		set("indexes."+rule.Name, rule)
	}
	if c.Discover != nil {
		set("tables", c.Discover.Tables)
		set("prefix", c.Discover.Prefix)
	}
	set("verify", c.Verify)
	set("spot_check", c.SpotCheck)
	set("source.copy_rate", c.Source.CopyRate)
	set("alerts", []any{c.Alerts.written, c.Alerts.LagOver})
	set("log.level", c.Log.Level)
	return values
}

// SameRule reports whether two rules say the same, wherever they stand in a file.
func SameRule(a, b Index) bool {
	first, _ := json.Marshal(wholeRule(a)) // the reader has made each part
	second, _ := json.Marshal(wholeRule(b))
	return bytes.Equal(first, second)
}

// A Pipeline has the reloadable settings that all processes of a pipeline should agree on. It holds no secret, and its
// JSON form is stored for the standbys.
type Pipeline struct {
	Indexes   []pipelineIndex `json:"indexes,omitempty"`
	Discover  *Discover       `json:"discover,omitempty"`
	Verify    Verify          `json:"verify"`
	SpotCheck SpotCheck       `json:"spot_check"`
	CopyRate  int             `json:"copy_rate,omitempty"`
}

// A pipelineIndex adds what the JSON form of an Index leaves out.
type pipelineIndex struct {
	Index
	MayAdopt    bool     `json:"adopt,omitempty"`
	SearchNames []string `json:"aliases,omitempty"`
}

func wholeRule(rule Index) pipelineIndex {
	return pipelineIndex{Index: rule, MayAdopt: rule.Adopt, SearchNames: rule.Aliases}
}

// Pipeline gives the settings of c that are not the process's own.
func (c *Config) Pipeline() Pipeline {
	p := Pipeline{Discover: c.Discover, Verify: c.Verify, SpotCheck: c.SpotCheck, CopyRate: c.Source.CopyRate}
	for _, rule := range c.Indexes {
		p.Indexes = append(p.Indexes, wholeRule(rule))
	}
	return p
}

// With gives a copy of c that has the settings of p.
func (c *Config) With(p Pipeline) *Config {
	next := *c
	next.Indexes, next.Discover, next.Verify, next.SpotCheck, next.Source.CopyRate = nil, p.Discover, p.Verify, p.SpotCheck, p.CopyRate
	for _, rule := range p.Indexes {
		rule.Adopt, rule.Aliases = rule.MayAdopt, rule.SearchNames
		rule.Origin.File = cmp.Or(rule.Origin.File, "the reloaded configuration")
		next.Indexes = append(next.Indexes, rule.Index)
	}
	return &next
}
