package config

import (
	"cmp"

	"cqlflow/functions"
	"cqlflow/functions/source"
)

// replicas reads how a source shares the work with those beside the other nodes.
func (l *loader) replicas(c *Config) {
	s, role := c.Source, l.text("cdc.role")
	s.Dedup, s.Reads, s.Merges = l.text("cdc.dedup"), role != "merger", role != "reader"
	s.Readers = l.number("cdc.readers")
	if role != "both" {
		if s.Dedup == "none" || s.Dedup == "primary" {
			l.fail("cdc.role", "must be both under cdc.dedup: %s, which has no mergers", s.Dedup)
		}
		s.Dedup = "merge"
	}
	if !s.Reads {
		l.passOver("cdc.directory", "cdc.stateDirectory") // one file may serve readers and mergers
	}
	if s.Dedup == "none" || s.Dedup == "primary" {
		l.excuse("cdc.dedup is "+s.Dedup, "cdc.eventsTopic", "cdc.eventsTopicPartitions", "cdc.eventsTopicReplicationFactor",
			"cdc.eventsGroupId", "cdc.dedupWindow", "cdc.dedupMemory", "cdc.reorderWindow")
		return
	}
	s.DedupMemory, s.ReorderWindow = l.number("cdc.dedupMemory"), l.duration("cdc.reorderWindow")
	s.Exchange = functions.ExchangeSpec{
		Topic: functions.TopicSpec{
			Name:              cmp.Or(l.text("cdc.eventsTopic"), source.LegalTopic(c.Name+"-events")),
			Create:            s.Topics.Create,
			Partitions:        cmp.Or(l.number("cdc.eventsTopicPartitions"), s.Topics.Partitions),
			ReplicationFactor: max(0, cmp.Or(l.number("cdc.eventsTopicReplicationFactor"), s.Topics.ReplicationFactor)),
		},
		Group:     cmp.Or(l.text("cdc.eventsGroupId"), c.Name+"-merge"),
		Retention: l.duration("cdc.dedupWindow"),
	}
}
