// Package source publishes Cassandra's changes: it turns the commit log's mutations into messages,
// and moves its position in the log on once the broker has them.
package source

import (
	"regexp"
	"slices"
	"time"

	"cqlflow/codec/cql"
	"cqlflow/functions"
)

// Settings is what the configuration says about a source, apart from its connections and its log.
type Settings struct {
	Named            []Named
	Include, Exclude []*regexp.Regexp // each anchored, for the whole of keyspace.table
	Discovered       Capture          // how tables that Include finds are published

	TopicTemplate, TopicPrefix string
	Rename                     map[string]string // keyspace.table, or keyspace, to its published name
	// Topics says how topics are made; its Name is not set.
	Topics           functions.TopicSpec
	DDLTopic         string // a template like TopicTemplate; empty when off
	DeadLetterTopic  string // for oversized messages; empty when there is none
	KeyIncludesTable bool
	// Namespaces says that a template may begin with a tenant and a namespace, as on Pulsar.
	Namespaces bool

	Retry functions.Retry
}

// Named is a table that has a section. A table may have several, under different topics.
type Named struct {
	Topic, Keyspace, Table string
	Capture
	// Key is the section's configuration key, such as "topic.changes.shop.orders".
	Key string
}

// A Capture is how one table's changes are published.
type Capture struct {
	Content string // "row" or "change"
	Format  string // "json" or "avro"

	Columns, ExcludeColumns []string
	Mapping                 string
	Operations              []string // of "insert", "update" and "delete"; empty for all
	Filter                  string
	Tombstones              bool
	Net                     time.Duration
	Backfill                bool

	MaxMessageBytes int
	Truncate        bool // onOversize

	Formats *cql.Formats // for expressions
}

// Wants reports whether a table's changes are published, provided that it has cdc = true.
func (s *Settings) Wants(keyspace, table string) bool {
	for _, named := range s.Named {
		if named.Keyspace == keyspace && named.Table == table {
			return true
		}
	}
	return matchesAny(s.Include, keyspace+"."+table) && !matchesAny(s.Exclude, keyspace+"."+table)
}

// Captures returns how a wanted table is published: once for each of its sections, or as a discovered one.
func (s *Settings) Captures(keyspace, table string) (captures []Capture) {
	for _, named := range s.Named {
		if named.Keyspace == keyspace && named.Table == table {
			captures = append(captures, named.Capture)
		}
	}
	if captures == nil {
		return []Capture{s.Discovered}
	}
	return captures
}

// LimitNet cuts every netting window to a limit, and returns the longest that there was.
func (s *Settings) LimitNet(limit time.Duration) time.Duration {
	longest := s.Discovered.Net
	s.Discovered.Net, s.Named = min(longest, limit), slices.Clone(s.Named)
	for i, named := range s.Named {
		longest, s.Named[i].Net = max(longest, named.Net), min(named.Net, limit)
	}
	return longest
}

func matchesAny(patterns []*regexp.Regexp, name string) bool {
	for _, pattern := range patterns {
		if pattern.MatchString(name) {
			return true
		}
	}
	return false
}
