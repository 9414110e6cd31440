package pipeline

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"tailrace/binlog"
	"tailrace/indexer"
	"tailrace/internal/config"
	"tailrace/internal/pace"
	"tailrace/internal/schema"
)

// discoverEvery is how soon a new table gets its index, in the form without a file.
const discoverEvery = 10 * time.Second

// rules gives the configured indexes, or one for each table.
func (p *pipeline) rules(ctx context.Context) (rules []config.Index, err error) {
	if p.Config.Discover == nil {
		return p.Config.Indexes, nil
	}
	var refusal error
	err = pace.Retry(ctx, func() (err error) {
		rules, err = Discover(ctx, p.Config, p.db, p.Logger)
		if _, final := errors.AsType[*config.Error](err); final {
			refusal, err = err, nil
		}
		return err
	}, func(err error) { p.Logger.Warn("waiting for MySQL", zap.Error(err)) })
	if err = errors.Join(err, refusal); err != nil {
		return nil, err
	}
	// The index of a table that has been dropped since the last run still has to be emptied.
	kept, err := indexer.StoredRules(ctx, p.log)
	for _, rule := range kept {
		table := schema.Name{Database: rule.Database, Table: rule.Table}
		if rule.Name == ruleFor(p.Config, table).Name && isWanted(p.Config, table) && rule.HideSecrets && !hasRule(rules, rule.Name) {
			rules = append(rules, ruleFor(p.Config, table))
		}
	}
	if len(rules) == 0 {
		p.Logger.Warn("there is no table to index yet; each will get its index when it appears", zap.String("database", p.Config.Source.Database))
	}
	return rules, err
}

func hasRule(rules []config.Index, name string) bool {
	return slices.ContainsFunc(rules, func(rule config.Index) bool { return rule.Name == name })
}

func ruleFor(settings *config.Config, table schema.Name) config.Index {
	return config.Index{
		Name:  settings.Discover.Prefix + strings.ToLower(table.Table),
		Shape: config.Shape{Database: table.Database, Table: table.Table, HideSecrets: true, Origin: settings.Discover.Origin},
	}
}

func wantedTables(settings *config.Config) (names []schema.Name) {
	for _, written := range settings.Discover.Tables {
		name := schema.Name{Database: settings.Source.Database, Table: written}
		if database, table, qualified := strings.Cut(written, "."); qualified {
			name = schema.Name{Database: database, Table: table}
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		return []schema.Name{{Database: settings.Source.Database, Table: "*"}}
	}
	return names
}

func isWanted(settings *config.Config, table schema.Name) bool {
	return slices.ContainsFunc(wantedTables(settings), func(name schema.Name) bool { return name.Matches(table) })
}

// Discover gives each wanted table an index of its name. A table that cannot have one is refused if it was named, and
// otherwise left out with a warning.
func Discover(ctx context.Context, settings *config.Config, db *binlog.Database, logger *zap.Logger) (rules []config.Index, err error) {
	for _, name := range wantedTables(settings) {
		tables, err := db.Describe(ctx, name)
		if err != nil {
			return nil, err
		}
		if len(tables) == 0 && !name.IsPattern() {
			rules = append(rules, ruleFor(settings, name)) // the keeper explains what is wrong with it
		}
		for _, table := range tables {
			rule := ruleFor(settings, table.Name)
			unfit := config.CheckIndexName(rule.Name)
			if at := slices.IndexFunc(rules, func(other config.Index) bool { return other.Name == rule.Name }); at >= 0 {
				if rules[at].Database == rule.Database && rules[at].Table == rule.Table {
					continue
				}
				unfit = errors.New("another table has the same name in lower case")
			}
			if unfit == nil && name.IsPattern() && len(table.Key()) == 0 {
				unfit = errors.New("it has no primary key and no unique key without nulls: add one with ALTER TABLE ... ADD PRIMARY KEY")
			}
			if unfit != nil && !name.IsPattern() {
				return nil, settings.Discover.Origin.Errorf("tables", "", "the table %s cannot have an index of its name (%v): name one in a configuration file", table.Name, unfit)
			} else if unfit != nil {
				logger.Warn("leaving out a table", zap.Stringer("table", table.Name), zap.Error(unfit))
				continue
			}
			if secrets := slices.DeleteFunc(table.ColumnNames(), func(column string) bool { return !config.LooksSecret(column) }); len(secrets) > 0 {
				logger.Info("leaving out columns that look like secrets; a configuration file can include them",
					zap.Stringer("table", table.Name), zap.Strings("columns", secrets))
			}
			rules = append(rules, rule)
		}
	}
	return rules, nil
}

// newTables notices tables that have come to need an index, in the form without a file.
type newTables struct {
	looking sync.Mutex
	// unfit are those that can have no index of their name, whatever their definition.
	unfit map[schema.Name]bool
	found atomic.Bool
}

// findNewTable reports whether a table should have an index and has none.
func (p *pipeline) findNewTable(ctx context.Context, indexed []string) (bool, error) {
	n := &p.newTables
	n.looking.Lock()
	defer n.looking.Unlock()
	tables, err := p.db.List(ctx, p.Config.Source.Database)
	if err != nil {
		return false, err
	}
	var keyed []schema.Name
	for _, name := range tables {
		if n.unfit[name] || !isWanted(p.Config, name) || slices.Contains(indexed, ruleFor(p.Config, name).Name) {
			continue
		}
		// A table without a key is looked at every time, since it gets its index once it has one.
		described, err := p.db.Describe(ctx, name)
		if err != nil {
			return false, err
		}
		if len(described) > 0 && len(described[0].Key()) > 0 {
			keyed = append(keyed, name)
		}
	}
	if len(keyed) == 0 {
		return false, nil
	}
	rules, err := Discover(ctx, p.Config, p.db, zap.NewNop())
	if slices.ContainsFunc(rules, func(rule config.Index) bool { return !slices.Contains(indexed, rule.Name) }) {
		n.found.Store(true)
		return true, nil
	}
	if n.unfit == nil {
		n.unfit = map[schema.Name]bool{}
	}
	for _, name := range keyed {
		n.unfit[name] = err == nil
	}
	return false, err
}

var errNewTable = errors.New("a new table has no index yet; it gets one as soon as no stage is paused")

// requireNoNewTable keeps a call of wait from succeeding before a table that was created earlier has its index.
func (p *pipeline) requireNoNewTable(ctx context.Context, keeper *indexer.Keeper) error {
	if p.Config.Discover == nil {
		return nil
	}
	if p.newTables.found.Load() {
		return errNewTable
	}
	found, err := p.findNewTable(ctx, keeper.Names())
	if found {
		return errNewTable
	}
	return err
}

// watchForTables starts the pipeline again when a table has appeared that should have an index.
func (p *pipeline) watchForTables(ctx context.Context, keeper *indexer.Keeper) error {
	if p.Config.Discover == nil {
		return nil
	}
	const noticeWithin = 250 * time.Millisecond // of a call of wait that has found one
	for lookedAt := time.Now(); pace.Sleep(ctx, noticeWithin) == nil; {
		if time.Since(lookedAt) >= discoverEvery {
			_ = p.requireNoNewTable(ctx, keeper) // an outage is reported by the stream
			lookedAt = time.Now()
		}
		if p.newTables.found.Load() && len((*watched)(p).Paused()) == 0 { // a new start would end the pause
			p.Logger.Info("a new table has appeared; starting again with it")
			return errRestart
		}
	}
	return ctx.Err()
}
