package source

import (
	"errors"
	"fmt"

	"cqlflow/codec/change"
	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
	"cqlflow/functions"
)

// take composes all of an entry that need not wait, and puts the rest in lanes.
func (s *source) take(entry *Entry, t *ticket) error {
	for i := range entry.DDL {
		if err := s.takeDDL(&entry.DDL[i]); err != nil {
			return err
		}
	}
	for i := range entry.Updates {
		if err := s.takeUpdate(&entry.Updates[i], t); err != nil {
			return fmt.Errorf("%s: %w", entry.Position, err)
		}
	}
	for i := range entry.Changes {
		if err := s.takeChange(&entry.Changes[i], t); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) takeDDL(d *DDL) error {
	s.Stats.Changes.Add(1)
	s.Logger.Info("a captured table changed", "op", d.Op, "table", d.Table.String())
	if s.OnDDL != nil {
		s.OnDDL(d)
	}
	if d.Op == "create" {
		if err := s.openTopics(d.Table); err != nil {
			return err
		}
	}
	// A table's name stands in for a partition key, so that one source announces the change.
	if owned, err := s.owns(d.Table, []byte(d.Table.Name)); err != nil || !owned {
		return err
	}
	if s.Relay != nil {
		s.relayDDL(d)
		return nil
	}
	return s.composeDDL(d)
}

func (s *source) owns(t *cql.Table, partitionKey []byte) (bool, error) {
	if s.Owns == nil {
		return true, nil
	}
	return s.Owns(s.work, t.Keyspace, partitionKey)
}

func (s *source) takeUpdate(u *commitlog.Update, t *ticket) error {
	if owned, err := s.owns(u.Table.Table, u.Key); err != nil || !owned {
		return err
	}
	events, err := s.splitter.Split(u)
	if err != nil {
		return fmt.Errorf("a change to %s: %w", u.Table.Table, err)
	}
	return s.takeChange(&Change{Table: u.Table, Events: events}, t)
}

func (s *source) takeChange(c *Change, t *ticket) error {
	plans, err := s.catalog.plans(c.Table)
	if err != nil {
		return functions.Final(err)
	}
	if plans[0].route == nil {
		if err := s.openTopics(c.Table.Table); err != nil {
			return err
		}
	}
	s.Stats.Changes.Add(int64(len(c.Events)))
	switch {
	case s.Relay != nil:
		s.relayChange(plans, c)
		return nil
	case c.isSnapshot():
		return s.takeSnapshot(plans, c, t)
	}
	for _, p := range plans {
		for i := range c.Events {
			if err := s.takeEvent(p, &c.Events[i], t); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *source) takeEvent(p *plan, e *change.Event, t *ticket) error {
	switch {
	case !p.selects(e):
		s.Stats.Filtered.Add(1)
	case p.nets(e) || p.needsRead(e) || p.lanes[string(e.PartitionKey)] != nil:
		s.enqueue(p, e, t)
	default:
		return s.compose(p, e, nil)
	}
	return nil
}

// openTopics makes ready the topics that a table's changes go to.
func (s *source) openTopics(t *cql.Table) (err error) {
	if s.DDLTopic != "" && s.Relay == nil {
		if _, err := s.openDDLTopic(t); err != nil {
			return err
		}
	}
	table, problem := s.catalog.capture(t)
	if problem != nil {
		return functions.Final(errors.New(problem.Message))
	}
	for _, stream := range table.streams {
		if s.Relay == nil {
			if stream.topic, err = s.openTopic(s.tableTopic(stream.topicName)); err != nil {
				return err
			}
		}
		stream.route = s.Stats.route(t, stream.topicName)
	}
	return nil
}

func (s *source) openDDLTopic(t *cql.Table) (functions.Topic, error) {
	name, err := s.catalog.names.ddl(t)
	if err != nil {
		return nil, err
	}
	return s.openTopic(s.journalTopic(name))
}

func (s *source) openTopic(spec functions.TopicSpec) (topic functions.Topic, err error) {
	if topic = s.topics[spec.Name]; topic == nil {
		if topic, err = s.Publisher.Topic(s.work, spec); err != nil {
			return nil, err
		}
		s.topics[spec.Name] = topic
	}
	return topic, nil
}
