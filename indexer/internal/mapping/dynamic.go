package mapping

import (
	"slices"
	"strings"
)

// dynamicSettings are those that Elasticsearch or OpenSearch changes on an open index, with no effect on the documents
// that it holds. One that ends in a dot stands for all below it. default_pipeline and final_pipeline are left out on
// purpose: the engine would take them, but would not run them on the documents that it has.
var dynamicSettings = strings.Fields(`number_of_replicas auto_expand_replicas refresh_interval gc_deletes hidden priority
	max_result_window max_inner_result_window max_rescore_window max_docvalue_fields_search max_script_fields max_ngram_diff
	max_shingle_diff max_refresh_listeners max_terms_count max_regex_length max_slices_per_scroll max_slices_per_pit
	analyze.max_token_count highlight. query.default_field query.max_nested_depth requests.cache.enable warmer.enabled
	search.idle.after search.slowlog. search.concurrent_segment_search. search.concurrent.max_slice_count search.default_pipeline
	indexing.slowlog. routing.allocation. routing.rebalance.enable allocation.max_retries unassigned.node_left.delayed_timeout
	mapping.total_fields. mapping.dimension_fields.limit bloom_filter_for_id_field.enabled
	mapping.depth.limit mapping.nested_fields.limit mapping.nested_objects.limit mapping.field_name_length.limit
	merge.policy. merge.scheduler. merge_on_flush. compound_format flush_after_merge soft_deletes.retention.operations
	soft_deletes.retention_lease.period translog.durability translog.sync_interval translog.flush_threshold_size
	translog.flush_threshold_age translog.generation_threshold_size write.wait_for_active_shards lifecycle.
	knn.algo_param.ef_search knn.advanced.`)

// IsDynamic reports whether a setting, by its full name, can be changed in place. One that is not known takes a new
// index, which is right for any setting.
func IsDynamic(name string) bool {
	name = strings.TrimPrefix(name, "index.")
	return slices.ContainsFunc(dynamicSettings, func(known string) bool {
		return name == known || strings.HasSuffix(known, ".") && strings.HasPrefix(name, known)
	})
}
