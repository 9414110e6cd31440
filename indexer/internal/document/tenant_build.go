package document

import (
	"context"
	"errors"
	"maps"
	"slices"

	"tailrace/internal/change"
	"tailrace/internal/schema"
)

// split gives the positions of the keys that may be in each root table.
func (s *tenantSet) split(ctx context.Context, keys []string) (map[schema.Name][]int, error) {
	byRoot := map[schema.Name][]int{}
	var every []int
	for i, key := range keys {
		every = append(every, i)
		if root, known := change.TableOf(s.layout.Table(), key); known && s.layout.IsolatesTenants() && s.mayCover(root) {
			byRoot[root] = append(byRoot[root], i)
		}
	}
	if s.layout.IsolatesTenants() {
		return byRoot, nil
	}
	roots, err := s.db.Expand(ctx, s.layout.Table())
	for _, root := range roots {
		byRoot[root] = every
	}
	return byRoot, err
}

// mayCover keeps an id that someone has typed from leading to a table outside the pattern.
func (s *tenantSet) mayCover(root schema.Name) bool {
	pattern := s.layout.Table()
	return !root.IsPattern() && (pattern.Covers(root) || folded(pattern).Covers(folded(root)))
}

func pick(keys []string, positions []int) []string {
	picked := make([]string, len(positions))
	for i, at := range positions {
		picked[i] = keys[at]
	}
	return picked
}

// build makes the documents of each tenant from a snapshot of its own.
func (s *tenantSet) build(ctx context.Context, keys []string, forms Forms, limit int) ([]Built, error) {
	byRoot, err := s.split(ctx, keys)
	if err != nil {
		return nil, err
	}
	built := make([]Built, len(keys))
	for _, root := range slices.SortedFunc(maps.Keys(byRoot), schema.Name.Compare) {
		own, err := s.buildIn(ctx, s.databaseOf(root), pick(keys, byRoot[root]), forms, limit)
		if err != nil {
			return nil, err
		}
		for i, each := range own {
			if each.Document != nil || each.Rejection != "" || each.Waits {
				built[byRoot[root][i]], limit = each, limit-len(each.Document)
			}
		}
	}
	return built, nil
}

func (s *tenantSet) buildIn(ctx context.Context, db *tenantDatabase, keys []string, forms Forms, limit int) ([]Built, error) {
	variant, err := s.variantOf(ctx, db)
	missing, lacksTable := errors.AsType[*missingTableError](err)
	_, lacksColumn := errors.AsType[*schema.MissingColumnError](err)
	switch isolated := s.layout.IsolatesTenants(); {
	case err == nil:
		built, err := variant.buildFrom(ctx, db, keys, forms, limit)
		if errors.Is(err, schema.ErrRefused) { // a DDL that the stream has not reached may be the cause
			s.cache.drop(db.tenant.Root)
		}
		return built, err
	case db.isGone(err), !isolated && lacksTable && !missing.denied:
		return nil, nil
	case !isolated || !isUnfit(err):
		return nil, err
	case lacksColumn || lacksTable && !missing.denied:
		return slices.Repeat([]Built{{Waits: true}}, len(keys)), nil
	}
	// Any other cause can end without a DDL, and so without a copy. A parked document is not forgotten.
	return slices.Repeat([]Built{{Rejection: db.explain(err), Hidden: db.lacksRoot(err) != nil}}, len(keys)), nil
}

// rootParents is Bound.RootParents.
func (s *tenantSet) rootParents(ctx context.Context, keys []string) (map[string][]byte, error) {
	byRoot, err := s.split(ctx, keys)
	if err != nil {
		return nil, err
	}
	found := map[string][]byte{}
	for root, positions := range byRoot {
		db := s.databaseOf(root)
		variant, err := s.variantOf(ctx, db)
		if isUnfit(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		own, err := variant.rootParentsFrom(ctx, db, pick(keys, positions))
		if err != nil {
			s.cache.drop(root)
			return nil, err
		}
		maps.Copy(found, own)
	}
	return found, nil
}
