// Package binlog turns a MySQL or MariaDB server into topics of changes. It streams the binary log, keeps table
// definitions, and heals with one copier whatever the log cannot tell. It knows nothing of search.
package binlog

// WorkTopic holds the reads that a feed's changes cause, until the source has made them.
func WorkTopic(topic string) string { return topic + ".work" }

// WorkGroup is the source's own group on a work topic.
func WorkGroup(topic string) string { return "tailrace.source." + topic }
