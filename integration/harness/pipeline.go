package harness

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"tailrace/integration/oracle"
	"tailrace/integration/proxy"
	"tailrace/integration/servers"
)

// A Pipeline is a configuration, its data directory, and the `tailrace run` that uses them.
// Its log is shown if the test fails.
type Pipeline struct {
	*Process // the latest run; nil before Start

	Database *servers.Database
	Search   *servers.SearchServer
	Dir      string   // the working directory, with tailrace.yaml
	Env      []string // more variables for every command
	// Drifts is set by a test that makes an index differ behind Tailrace's back. Any other test fails if a spot check
	// finds a difference: that is a false alarm, or a fault which the repair would hide.
	Drifts bool
	// StartRun starts the process of each `tailrace run`.
	StartRun func(*exec.Cmd) error

	t       testing.TB
	prefix  string
	config  map[string]any
	sources map[string]oracle.Source // by index
	added   int                      // indexes, including those that were removed
	runs    []*Process
}

// New returns a pipeline with no indexes, from a database to the shared engine.
func New(t testing.TB, database *servers.Database) *Pipeline {
	t.Helper()
	return NewTo(t, database, servers.Search(t))
}

// NewTo is New with an engine of the test's choice.
func NewTo(t testing.TB, database *servers.Database, search *servers.SearchServer) *Pipeline {
	t.Helper()
	p := &Pipeline{
		Database: database, Search: search, t: t, prefix: search.NewIndexName(t),
		config: map[string]any{}, sources: map[string]oracle.Source{},
	}
	p.Set("source.url", database.URL())
	p.Set("target.url", search.URL)
	p.moveIn()
	return p
}

// Twin returns a pipeline with the same configuration, but a data directory and an address of its own.
func (p *Pipeline) Twin() *Pipeline {
	p.t.Helper()
	twin := &Pipeline{Database: p.Database, Search: p.Search, Env: p.Env, t: p.t, prefix: p.prefix, sources: maps.Clone(p.sources), added: p.added}
	Must(p.t, yaml.Unmarshal(p.configText(), &twin.config))
	twin.moveIn()
	return twin
}

func (p *Pipeline) moveIn() {
	p.t.Helper()
	listen, err := servers.FreeAddr()
	Must(p.t, err)
	p.Dir, p.StartRun = p.t.TempDir(), (*exec.Cmd).Start
	p.Set("listen", listen)
	p.Set("data_dir", p.DataDir())
	p.t.Cleanup(func() {
		log := p.WholeLog()
		if strings.Contains(log, p.Database.Password) {
			p.t.Error("the log holds the MySQL password")
		}
		if found := spotCheckFinding.FindStringIndex(log); found != nil && !p.Drifts {
			p.t.Errorf("a spot check found a difference:\n%s", lastLines(log[:found[1]], 40))
		}
		if p.t.Failed() && log != "" {
			p.t.Logf("the end of tailrace's log:\n%s", lastLines(log, 40))
		}
	})
}

var spotCheckFinding = regexp.MustCompile(`a spot check found.*`)

// DataDir is the path of the data directory.
func (p *Pipeline) DataDir() string { return filepath.Join(p.Dir, "data") }

// Listen is the host:port of the dashboard and the API.
func (p *Pipeline) Listen() string { return fmt.Sprint(p.config["listen"]) }

// Set puts a value in the configuration, at a path such as "queue.flush". Nil removes it.
// It takes effect at the next Start.
func (p *Pipeline) Set(path string, value any) {
	keys := strings.Split(path, ".")
	section, last := p.config, keys[len(keys)-1]
	for _, key := range keys[:len(keys)-1] {
		inner, exists := section[key].(map[string]any)
		if !exists {
			inner = map[string]any{}
			section[key] = inner
		}
		section = inner
	}
	if section[last] = value; value == nil {
		delete(section, last)
	}
}

// AddIndex configures an index by a rule in YAML, such as "{table: t, id: [sku]}", and returns its name.
func (p *Pipeline) AddIndex(rule string) string {
	p.t.Helper()
	return p.AddIndexOf(p.Database, rule)
}

// AddIndexOf is AddIndex for a table of another database on the same server, which the user may then read.
func (p *Pipeline) AddIndexOf(database *servers.Database, rule string) string {
	p.t.Helper()
	var settings map[string]any
	Must(p.t, yaml.Unmarshal([]byte(rule), &settings))
	source := SourceOf(p.t, database, rule)
	if database != p.Database {
		settings["table"] = database.Name + "." + source.Table
		p.Database.Server.Exec(p.t, fmt.Sprintf("GRANT SELECT ON `%s`.* TO '%s'@'%%'", database.Name, p.Database.User))
	}
	name := fmt.Sprintf("%s_%d", p.prefix, p.added)
	p.added++
	p.sources[name] = source
	p.Set("indexes."+name, settings)
	return name
}

// SetIndex gives an index a rule, as AddIndex does.
func (p *Pipeline) SetIndex(name, rule string) {
	p.t.Helper()
	var settings map[string]any
	Must(p.t, yaml.Unmarshal([]byte(rule), &settings))
	p.sources[name] = SourceOf(p.t, p.Database, rule)
	p.Set("indexes."+name, settings)
}

// RemoveIndex takes an index out of the configuration, and out of RequireEqual.
func (p *Pipeline) RemoveIndex(name string) {
	delete(p.sources, name)
	p.Set("indexes."+name, nil)
}

// SourceOf tells the oracle the table, id, columns, exclude, where and routing of a rule in YAML.
func SourceOf(t testing.TB, database *servers.Database, rule string) oracle.Source {
	t.Helper()
	var shape struct {
		Table, Where, Routing string
		ID, Columns, Exclude  []string
	}
	Must(t, yaml.Unmarshal([]byte(rule), &shape))
	// The database's own connections could not be opened while a test has it dropped.
	return oracle.Source{
		DB: database.Server.Root, Database: database.Name,
		Table: shape.Table, ID: shape.ID, Columns: shape.Columns, Exclude: shape.Exclude, Where: shape.Where, Routing: shape.Routing,
	}
}

// ProxySource puts a proxy between Tailrace and MySQL. Call it before Start.
func (p *Pipeline) ProxySource() *proxy.TCP {
	p.t.Helper()
	front := proxy.NewTCP(p.t, p.Database.Server.Addr)
	p.Set("source.url", p.Database.URLAt(front.Addr))
	return front
}

// ProxyTarget puts a proxy between Tailrace and the engine. Call it before Start.
func (p *Pipeline) ProxyTarget() *proxy.Search {
	p.t.Helper()
	front := proxy.NewSearch(p.t, p.Search.URL)
	p.Set("target.url", front.URL)
	return front
}

// UseDatabase makes the oracle read another server's database of the same name, as after a failover.
func (p *Pipeline) UseDatabase(database *servers.Database) {
	p.Database = database
	for name, source := range p.sources {
		source.DB = database.Server.Root
		p.sources[name] = source
	}
}

// ReadFrom makes the oracle read another database's tables of the same names.
func (p *Pipeline) ReadFrom(database *servers.Database) {
	p.UseDatabase(database)
	for name, source := range p.sources {
		source.Database = database.Name
		p.sources[name] = source
	}
}

// ConfigText is the configuration as the next Start would write it.
func (p *Pipeline) ConfigText() string { return string(p.configText()) }

func (p *Pipeline) configText() []byte {
	p.t.Helper()
	text, err := yaml.Marshal(p.config)
	Must(p.t, err)
	return text
}

// WriteFile puts a file in the working directory, and returns its path.
func (p *Pipeline) WriteFile(name, content string) string {
	p.t.Helper()
	path := filepath.Join(p.Dir, name)
	Must(p.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// WriteConfig writes the configuration to tailrace.yaml.
func (p *Pipeline) WriteConfig() {
	p.t.Helper()
	p.WriteFile("tailrace.yaml", string(p.configText()))
}

// Start writes the configuration and starts `tailrace run`. It waits for nothing.
func (p *Pipeline) Start(args ...string) {
	p.t.Helper()
	p.WriteConfig()
	p.Process = launch(p.t, p.StartRun, p.Dir, p.Env, append([]string{Binary(p.t), "run"}, args...))
	p.runs = append(p.runs, p.Process)
}

// StartIndexer starts `tailrace run --role indexer` with the configuration of the last Start.
func (p *Pipeline) StartIndexer() *Process {
	p.t.Helper()
	indexer := Launch(p.t, p.Dir, p.Env, Binary(p.t), "run", "--role", "indexer")
	p.runs = append(p.runs, indexer)
	return indexer
}

// Refused starts a run that must fail by itself, with a message that holds the words.
func (p *Pipeline) Refused(words ...string) Result {
	p.t.Helper()
	p.Start()
	result := p.Exit()
	if result.Code != 1 && result.Code != 2 {
		p.t.Errorf("exit status %d, want a failure", result.Code)
	}
	Mentions(p.t, result.Output(), words...)
	return result
}

// WholeLog is what all runs have printed.
func (p *Pipeline) WholeLog() string {
	var log strings.Builder
	for i, run := range p.runs {
		if i > 0 {
			log.WriteString("(started again)\n")
		}
		log.WriteString(run.Log())
	}
	return log.String()
}
