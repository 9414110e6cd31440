// Package indexer turns changes into documents. Its Writers send them to the search engine, in any number of
// processes. Its Manager runs beside the source, and creates, checks and replaces the indexes. It knows nothing of the binlog.
//
// This package has only the exported names. The work is done under internal, where each package imports only those
// that are listed after it:
//
//	verify     compares a live index with MySQL
//	lifecycle  creates, repairs, replaces and retires indexes
//	sink       answers the source's questions about one physical index
//	inspect    check, preview, and whether an index can be adopted
//	write      batches changes into bulk requests, and parks rejected documents
//	render     gives the document for a key
//	meta       what Tailrace keeps in each index's _meta
//	catalog    what the indexer stores in the queue
//	document   turns a rule into queries, documents and fields
//	spotcheck, drift, ingest, ownership, exclusion, mapping
//	           one subject each, named in their own package comments
//	engine     requests to Elasticsearch and OpenSearch
package indexer
