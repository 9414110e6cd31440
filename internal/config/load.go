package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

const (
	// DefaultFile is read from the working directory, if it is there and no other is named.
	DefaultFile = "tailrace.yaml"
	// DefaultListen is where `run` serves, and where the other commands look for it.
	DefaultListen = "127.0.0.1:8470"

	defaultDataDir = "tailrace-data"
	inlineVariable = "TAILRACE_CONFIG_YAML"
)

// An Env looks up a variable, as os.LookupEnv does.
type Env func(name string) (value string, set bool)

// Load reads the whole configuration. Flags beat variables, which beat the file. Every error is an *Error.
func Load(flags *pflag.FlagSet, env Env) (*Config, error) {
	r, err := open(flags, env)
	if err != nil {
		return nil, err
	}
	return load(r, flags)
}

func load(r *reader, flags *pflag.FlagSet) (*Config, error) {
	overlay(r, flags, slices.Concat(commonOptions, pipelineOptions))
	if r.file == "" && r.root.get("source") == nil {
		return nil, &Error{Err: fmt.Errorf("there is no %s here and no --source; give --config FILE, or --source %s --target %s",
			DefaultFile, sourceExample, targetExample)}
	}
	c, err := readConfig(r)
	if err != nil {
		return nil, err
	}
	file, env := r.file, r.env
	if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() { // a pipe can be read only once
		return c, nil
	}
	c.loading.again = func() (*Config, error) {
		r, err := reopen(file, env)
		if err != nil {
			return nil, err
		}
		return load(r, flags)
	}
	return c, nil
}

// reopen parses what open has found before. A default file that is gone is an error, since the flags alone would
// index every table.
func reopen(file string, env Env) (*reader, error) {
	switch file {
	case "":
		return withoutFile(env), nil
	case inlineVariable:
		inline, _ := env(inlineVariable)
		return newReader(file, []byte(inline), env)
	}
	text, err := readLimited(file)
	if err != nil {
		return nil, &Error{File: file, Err: fmt.Errorf("cannot read the configuration: %w", withoutPath(err))}
	}
	return newReader(file, text, env)
}

// Parse reads a whole configuration from the text of a file alone, with no flags or TAILRACE_ variables laid over it.
func Parse(file string, text []byte, env Env) (*Config, error) {
	r, err := newReader(file, text, env)
	if err != nil {
		return nil, err
	}
	return readConfig(r)
}

func withoutFile(env Env) *reader {
	return &reader{root: &node{kind: yaml.MappingNode}, dir: ".", env: env}
}

func newReader(file string, text []byte, env Env) (*reader, error) {
	root, err := parseTree(file, text)
	if err != nil {
		return nil, err
	}
	return &reader{root: root, file: file, dir: filepath.Dir(file), env: env}, nil
}

// open finds and parses the file, if there is one.
func open(flags *pflag.FlagSet, env Env) (*reader, error) {
	path, _ := env("TAILRACE_CONFIG")
	inline, _ := env(inlineVariable)
	if flag := flags.Lookup("config"); flag != nil && flag.Value.String() != "" {
		path, inline = flag.Value.String(), ""
	}
	if path != "" && inline != "" {
		return nil, &Error{Err: fmt.Errorf("both TAILRACE_CONFIG and %s are set; unset one", inlineVariable)}
	}
	if inline != "" {
		return newReader(inlineVariable, []byte(inline), env)
	}
	file := cmp.Or(path, DefaultFile)
	text, err := readLimited(file)
	if path == "" && errors.Is(err, fs.ErrNotExist) {
		return withoutFile(env), nil
	}
	if err != nil {
		return nil, &Error{File: file, Err: fmt.Errorf("cannot read the configuration: %w; check --config or TAILRACE_CONFIG", withoutPath(err))}
	}
	return newReader(file, text, env)
}

func readConfig(r *reader) (*Config, error) {
	root := r.section(r.root, rootKeys)
	c := &Config{
		File:    r.file,
		Source:  readSource(r, root.get("source")),
		Target:  readTarget(r, root.get("target")),
		DataDir: cmp.Or(r.path(root.get("data_dir")), defaultDataDir),
		Listen:  readListen(r, root.get("listen")),
		Token:   r.secret(root, "token", nil, "", oneLine),
		TLS:     readServerTLS(r, root.get("tls")),
		Verify:  readVerify(r, root.get("verify")),
		Alerts:  readAlerts(r, root.get("alerts")),
		Log:     readLog(r, root.get("log")),
	}
	if revision := root.get("x-revision"); revision != nil {
		c.Revision = revision.text
	}
	c.SealSecret = readSealSecret(r, root)
	c.SpotCheck = readSpotCheck(r, root.get("spot_check"))
	c.Queue = readQueue(r, root.get("queue"), c.Source.Database)
	c.Consumer = readConsumer(r, root.get("consumer"), c.Queue)
	c.Indexes = readIndexes(r, root.get("indexes"), c.Source.Database)
	if c.Indexes == nil {
		c.Discover = readDiscover(r, c.Source.Database)
	} else if extra := root.get("tables"); extra != nil {
		r.failf(extra, "%s applies only without indexes, and %s has them; remove one or the other", extra.key, r.file)
	}
	if r.err != nil {
		return nil, r.err
	}
	c.loading.fixed = fixedValues(*r)
	return c, nil
}

func readVerify(r *reader, n *node) Verify {
	r.section(n, verifyKeys)
	return Verify{
		Every:  r.duration(n.get("every"), 0, 0),
		Rate:   r.integer(n.get("rate"), 0, 0, unbounded),
		Repair: r.boolean(n.get("repair"), false),
	}
}

const highestSpotCheckRate = 100_000

// readSpotCheck reads a section, or true or false in its place.
func readSpotCheck(r *reader, n *node) SpotCheck {
	const defaultRate = 20
	enabled := cmp.Or(n.get("enabled"), r.sectionOrScalar(n, spotCheckKeys))
	settings := SpotCheck{Rate: r.integer(n.get("rate"), defaultRate, 1, highestSpotCheckRate), Repair: r.boolean(n.get("repair"), true)}
	if !r.boolean(enabled, true) {
		return SpotCheck{}
	}
	return settings
}

func readLog(r *reader, n *node) Log {
	r.section(n, logKeys)
	return Log{Format: r.choice(n.get("format"), "console", "json"), Level: r.choice(n.get("level"), "info", "debug", "warn", "error")}
}

// readSealSecret refuses a short secret, since whoever can search the indexes can test guesses at it.
func readSealSecret(r *reader, root *node) string {
	const shortest = 24
	secret := strings.TrimSpace(r.setting(root, "seal_secret", nil, ""))
	if secret != "" && len(secret) < shortest {
		r.failf(r.winner(root.get("seal_secret"), root.get("seal_secret_file")),
			"seal_secret must have at least %d characters; `openssl rand -hex 16` makes one", shortest)
	}
	return secret
}
