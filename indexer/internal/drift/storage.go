package drift

import "tailrace/indexer/internal/engine"

// StorageOf says how an index stores its documents, from its mapping and settings.
func StorageOf(found *engine.Index) Storage {
	source, _ := found.Mappings["_source"].(engine.Object)
	synthetic := found.Setting("index.mapping.source.mode") == "synthetic" || found.Setting("index.derived_source.enabled") == "true"
	return NewStorage(source, len(found.Pipelines()) > 0, synthetic)
}
