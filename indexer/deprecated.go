package indexer

import (
	"context"

	"tailrace/internal/change"
)

// Keeper is the former name of Manager.
//
// Deprecated: Use Manager.
type Keeper = Manager

// KeeperOptions is the former name of ManagerOptions.
//
// Deprecated: Use ManagerOptions.
type KeeperOptions = ManagerOptions

// OpenKeeper is the former name of OpenManager.
//
// Deprecated: Use OpenManager.
func OpenKeeper(ctx context.Context, options ManagerOptions) (*Manager, error) {
	return OpenManager(ctx, options)
}

// Feeds gives the topics in the form of binlog.Options.Feeds.
//
// Deprecated: Use Topics.
func (m *Manager) Feeds() (feeds []change.Feed, err error) {
	specs, err := m.Topics()
	for _, spec := range specs {
		feeds = append(feeds, spec.Feed())
	}
	return feeds, err
}
