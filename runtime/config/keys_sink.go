package config

import "math"

var (
	timeUnits     = []string{"NANOSECONDS", "MICROSECONDS", "MILLISECONDS", "SECONDS", "MINUTES", "HOURS", "DAYS"}
	consistencies = []string{"ANY", "ONE", "TWO", "THREE", "QUORUM", "ALL", "LOCAL_ONE", "LOCAL_QUORUM", "EACH_QUORUM", "SERIAL", "LOCAL_SERIAL"}
)

var inputKeys = []key{
	{name: "name", only: both, doc: "Names the sink or source, and so a sink's subscription or consumer group. Defaults to the file's name without its extension"},
	{name: "inputs", kind: kindList, doc: "Topics to read. Without it or a pattern: `topics`, else every `topic` section"},
	{name: "topics", kind: kindList, doc: "Topics that must each have a section, and the default for `inputs`"},
	{name: "topicsPattern", aliases: []string{"topics.regex"}, doc: "Read every topic whose whole name matches this regular expression (RE2), new ones included"},
	{name: "deadLetterTopic", only: both, aliases: []string{"errors.deadletterqueue.topic.name"}, doc: "Where records that can never be written go, and the keys of changes that a source cannot publish"},
}

var sinkKeys = []key{
	{name: "maxConcurrentRequests", kind: kindInt, def: "500", min: 1, doc: "The most requests in flight; a batch is one"},
	{name: "maxNumberOfRecordsInBatch", kind: kindInt, def: "32", min: 1, doc: "Most statements in one batch"},
	{name: "maxBufferedBytes", kind: kindSize, def: "12MiB", min: 1024, max: math.MaxInt, doc: "The most memory for records received and not yet written"},
	{name: "ignoreErrors", kind: kindChoice, def: "None", choices: []string{"None", "Driver", "All"},
		synonyms: map[string]string{"false": "None", "no": "None", "true": "Driver", "yes": "Driver"},
		doc:      "Which unwritable records are dropped: `Driver`, those the server refuses; `All`, also those that cannot be mapped"},
	{name: "maxErrorRate", kind: kindShare, def: "0.9", doc: "Stop when more than this share of recent records fail; 1 never stops"},
	{name: "writeTime", kind: kindChoice, def: "clock", choices: []string{"clock", "publish"}, doc: "The write time of a record with neither `__timestamp` nor an event time"},
	{name: "retry.initialInterval", only: both, kind: kindDuration, def: "1s", doc: "First wait in an outage; it doubles each time"},
	{name: "retry.maxInterval", only: both, kind: kindDuration, def: "30s", doc: "Longest wait"},
	{name: "retry.maxRetries", only: both, kind: kindInt, def: "-1", min: -1, synonyms: map[string]string{"unlimited": "-1"}, doc: "Retries in a row before the pipeline fails; -1 or `unlimited` for no limit"},
	{name: "verbose", kind: kindBool, def: "false", doc: "Log each record's position and outcome"},
	{name: "batchSize", kind: kindInt, effect: inert, doc: "records are sent as they arrive, within maxBufferedBytes"},
	{name: "batchFlushTimeoutMs", kind: kindInt, effect: inert, doc: "there is no flush timer"},
	{name: "decodeCDCDataTypes", kind: kindBool, effect: inert, doc: "CDC logical types are always decoded"},
	{name: "jmx", kind: kindBool, effect: inert, doc: "there is no JVM; see http.address"},
	{name: "jmxConnectorDomain", effect: inert, doc: "there is no JVM; see http.address"},
	{name: "metricsHighestLatency", kind: kindInt, min: 1, effect: inert, doc: "latency histograms need no upper bound"},
}

var tableKeys = []key{
	{name: "mapping", only: both, kind: kindMapping, doc: "`column=source` entries, `auto`, or in a sink `mirror`. Required in a section; `auto` under `route`"},
	{name: "consistencyLevel", kind: kindChoice, def: "LOCAL_ONE", choices: consistencies, doc: "Of writes and deletes. Under `mirror` the default is `LOCAL_QUORUM`"},
	{name: "ttl", kind: kindInt, def: "-1", min: -1, max: math.MaxInt, doc: "Time to live, in `ttlTimeUnit`; -1 for the table's own"},
	{name: "ttlTimeUnit", kind: kindChoice, def: "SECONDS", choices: timeUnits, doc: "Unit of `ttl` and `__ttl`"},
	{name: "timestampTimeUnit", kind: kindChoice, def: "MICROSECONDS", choices: timeUnits, doc: "Unit of `__timestamp`"},
	{name: "nullToUnset", kind: kindBool, def: "true", doc: "A null leaves the column as it is, instead of clearing it. Unless this is set, `auto` does clear for the rows of a cqlflow source"},
	{name: "deletesEnabled", kind: kindBool, def: "true", doc: "A record whose non-key columns are all null deletes the row"},
	{name: "query", doc: "CQL to run instead of the generated statement. Needs `deletesEnabled: false`"},
	{name: "filter", only: both, doc: "An expression; the record is skipped unless it is true"},
	{name: "deleteWhen", doc: "An expression; the row is deleted if it is true"},
	{name: "missingFields", kind: kindChoice, choices: []string{"error", "unset"}, doc: "What a mapped field that is absent means. Defaults to `error`, or `unset` under `auto`"},
	{name: "insertOnly", kind: kindBool, def: "false", doc: "Never overwrite or delete a row"},
	{name: "keyPolicy", kind: kindChoice, choices: []string{"key", "value", "position"}, doc: "Where `auto` takes the primary key from"},
}

var codecKeys = []key{
	{name: "locale", def: "en_US", doc: "Number separators, and month and day names"},
	{name: "timeZone", def: "UTC", doc: "Region or offset, for times that give none"},
	{name: "timestamp", def: "CQL_TIMESTAMP", doc: "Format of text for `timestamp` columns: a named format or a java.time pattern"},
	{name: "date", def: "ISO_LOCAL_DATE", doc: "Likewise for `date` columns"},
	{name: "time", def: "ISO_LOCAL_TIME", doc: "Likewise for `time` columns"},
	{name: "unit", kind: kindChoice, def: "MILLISECONDS", choices: timeUnits, doc: "Unit of times given as a count since 1970"},
}

var routeKeys = []key{
	{name: "route.keyspace", doc: "The keyspace of the tables. Required for a route"},
	{name: "route.topicPrefix", doc: "Taken off the start of the topic's name"},
	{name: "route.tablePrefix", doc: "Put before the rest, to give the table's name"},
}
