package config

const (
	noBackfill = "backfill is not in this version, so only changes are published"
	noDedup    = "deduplication across replicas is not in this version, so each node's source publishes its own copy of a change"
)

var cdcKeys = []key{
	{name: "directory", doc: "The node's `cdc_raw`, by any path, or a copy of it. Required"},
	{name: "stateDirectory", doc: "Where the position in the log and the schema history are kept, for this source alone. Required"},
	{name: "include", kind: kindPatterns, doc: "Regular expressions (RE2) for the whole of `keyspace.table`. Tables that match and have `cdc = true`, now or later, are published"},
	{name: "exclude", kind: kindPatterns, doc: "Takes tables out of those that `include` finds"},
	{name: "topicTemplate", def: "%PREFIX%.%KEYSPACE%.%TABLE%", doc: "The topic of a table that `include` finds. An empty part is left out with its separator"},
	{name: "topicPrefix", doc: "Stands for `%PREFIX%`"},
	{name: "rename.*", doc: "A map from `keyspace.table`, or `keyspace`, to its published name"},
	{name: "createTopics", kind: kindBool, def: "true", doc: "Create missing topics. Otherwise a missing one is an error"},
	{name: "partitions", kind: kindInt, def: "1", min: 1, max: 100000, doc: "Of a new topic. On Pulsar, more than 1 needs the admin API"},
	{name: "replicationFactor", kind: kindInt, min: -1, max: 32767, doc: "Of a new Kafka topic. Defaults to the broker's"},
	{name: "topicConfig.*", kind: kindList, doc: "A map of settings for a new Kafka topic, such as `cleanup.policy: compact`"},
	{name: "ddlTopic", def: "%PREFIX%.ddl", doc: "The topic of schema changes and truncations, or `off`. It has one partition and is never compacted"},
	{name: "keyIncludesTable", kind: kindBool, def: "false", doc: "Add `__table` to the key, for tables that share a topic"},
	{name: "mapping", kind: kindMapping, doc: "For `content: row`, the message's shape: `key.id=id, value.sum=price*qty, header.region=region`"},
	{name: "filter", doc: "An expression over the columns; a change is published only if it is true"},
	{name: "read", kind: kindChoice, def: "early", choices: []string{"early", "durable", "immediate"},
		doc: "`early` follows the log's sync markers, `durable` waits for its index, `immediate` trusts each entry's checksum. The sooner, the likelier to publish a write that a crash then erases from this node"},
	{name: "onDamage", kind: kindChoice, def: "stop", choices: []string{"stop", "skip"}, synonyms: map[string]string{"fail": "stop"},
		doc: "What a damaged or missing segment does. `skip` names it, sets it aside and loses its changes"},
	{name: "failoverPolicy", kind: kindChoice, def: "BACKLOG", choices: []string{"BACKLOG", "NONE", "FULL_SNAPSHOT"},
		doc: "On start, `BACKLOG` resumes from the saved position, or else the oldest segment, and `NONE` skips to now. `FULL_SNAPSHOT` is not in this version"},
	{name: "dedup", kind: kindChoice, def: "auto", choices: []string{"none", "auto", "primary", "merge"}, doc: "In this version `auto` acts as `none`, and the others are refused: every replica's source publishes its own copy"},
	{name: "role", kind: kindChoice, def: "both", choices: []string{"both", "reader", "merger"}, doc: "Only `both` is in this version"},
	{name: "backfillRate", effect: refused, doc: noBackfill},
	{name: "readers", effect: refused, doc: noDedup},
	{name: "eventsTopic", effect: refused, doc: noDedup},
	{name: "eventsTopicPartitions", effect: refused, doc: noDedup},
	{name: "eventsTopicReplicationFactor", effect: refused, doc: noDedup},
	{name: "eventsGroupId", effect: refused, doc: noDedup},
	{name: "dedupWindow", effect: refused, doc: noDedup},
	{name: "reorderWindow", def: "0", effect: refused, doc: noDedup},
}

// captureKeys exist under cdc and in a table section, as do mapping and filter, which a sink's section has too.
var captureKeys = []key{
	{name: "content", kind: kindChoice, def: "row", choices: []string{"row", "change"}, doc: "`row` is the row as it is now, read back from Cassandra. `change` is what the statement wrote"},
	{name: "format", kind: kindChoice, def: "json", choices: []string{"json", "avro"}, doc: "Of keys and values. On Kafka, `avro` needs `schema.registry.url`"},
	{name: "columns", kind: kindList, doc: "The columns of the value; all by default. The key is always whole"},
	{name: "excludeColumns", kind: kindList, doc: "Columns to leave out of the value. A change that touches no kept column sends nothing"},
	{name: "operations", kind: kindList, doc: "Which of `insert`, `update` and `delete` to publish; all by default"},
	{name: "tombstones", kind: kindBool, def: "true", doc: "For `content: change`, follow a row's delete with a null value, for compaction"},
	{name: "net", kind: kindDuration, def: "0", zeroOK: true, doc: "A window in which a row's changes are folded into one"},
	{name: "maxMessageBytes", kind: kindSize, def: "980000", min: 1, max: 64 << 20, doc: "The largest message"},
	{name: "onOversize", kind: kindChoice, def: "fail", choices: []string{"fail", "truncate"},
		doc: "`fail` sends a larger message's key to `deadLetterTopic`, or with none stops the source. `truncate` first cuts long text and blobs to fit"},
	{name: "backfill", kind: kindBool, def: "false", doc: "Only `false` is in this version: rows that exist already are not published"},
}
