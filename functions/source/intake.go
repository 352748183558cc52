package source

import (
	"errors"
	"fmt"

	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
	"cqlflow/functions"
)

// take publishes all of an entry that need not wait, in one call, and puts the rest in lanes.
func (s *source) take(entry *Entry) {
	t := s.ledger.open(entry.Position)
	s.locked(func() error {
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
		if err := s.send(t); err != nil {
			return err
		}
		s.ledger.release(t, 0)
		return nil
	})
}

func (s *source) takeDDL(d *DDL) error {
	s.Stats.Changes.Add(1)
	s.Logger.Info("a captured table changed", "op", d.Op, "table", d.Table.String())
	if d.Op == "create" {
		if err := s.openTopics(d.Table); err != nil {
			return err
		}
	}
	return s.composeDDL(d)
}

func (s *source) takeUpdate(u *commitlog.Update, t *ticket) error {
	plans, err := s.catalog.plans(u.Table)
	if err == nil && plans[0].topic == nil {
		err = s.openTopics(u.Table.Table)
	}
	if err != nil {
		return err
	}
	events, err := s.splitter.Split(u)
	if err != nil {
		return fmt.Errorf("a change to %s: %w", u.Table.Table, err)
	}
	s.Stats.Changes.Add(int64(len(events)))
	for _, p := range plans {
		for i := range events {
			switch e := &events[i]; {
			case !p.selects(e):
				s.Stats.Filtered.Add(1)
			case p.Net > 0 || p.needsRead(e) || p.lanes[string(e.PartitionKey)] != nil:
				s.enqueue(p, e, t)
			default:
				if err := s.compose(p, e, nil); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// openTopics makes ready the topics that a table's changes go to.
func (s *source) openTopics(t *cql.Table) (err error) {
	if s.DDLTopic != "" {
		if _, err := s.openDDLTopic(t); err != nil {
			return err
		}
	}
	table, problem := s.catalog.capture(t)
	if problem != nil {
		return errors.New(problem.Message)
	}
	for _, stream := range table.streams {
		if stream.topic, err = s.openTopic(s.tableTopic(stream.topicName)); err != nil {
			return err
		}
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
