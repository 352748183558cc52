package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"cqlflow/codec/change"
	"cqlflow/functions"
	"cqlflow/mapping/expression"
)

const unlimited = math.MaxInt32

// compose adds an event's messages to the parcel, or a dead letter if they cannot be made. Stored
// is the row, for content: row, or nil if it is gone.
func (s *source) compose(p *plan, e *change.Event, stored *StoredRow) error {
	if err := s.tryCompose(p, e, stored); err != nil {
		return s.reject(p, e, err)
	}
	return nil
}

func (s *source) tryCompose(p *plan, e *change.Event, stored *StoredRow) error {
	if p.rows || p.mapped.Filters() {
		p.load(e, stored)
		if passes, err := p.mapped.Passes(); err != nil {
			return err
		} else if !passes {
			s.Stats.Filtered.Add(1)
			return nil
		}
	}
	out := s.parcel
	m := functions.Outgoing{Topic: p.topic, PartitionKey: out.copy(e.PartitionKey), Avro: p.avro}
	key, err := p.appendKey(out.data, e)
	if err != nil {
		return err
	}
	m.Key = out.take(key)
	first := len(out.headers)
	if err := s.addHeaders(p, e); err != nil {
		return err
	}
	room := p.MaxMessageBytes - len(m.Key)
	for _, h := range out.headers[first:] {
		room -= len(h.Name) + len(h.Value)
	}
	if !p.rows || stored != nil {
		if m.Value, err = s.addValue(p, e, room); err != nil {
			return err
		}
	}
	if over := len(m.Value) - room; over > 0 {
		return fmt.Errorf("its message takes %d bytes, and maxMessageBytes is %d", p.MaxMessageBytes+over, p.MaxMessageBytes)
	}
	m.Headers = slices.Clip(out.headers[first:])
	out.messages, out.routes = append(out.messages, m), append(out.routes, p.route)
	if !p.rows && p.Tombstones && e.Op == change.Delete {
		m.Value = nil
		out.messages, out.routes = append(out.messages, m), append(out.routes, p.route)
	}
	return nil
}

func (p *plan) appendKey(dst []byte, e *change.Event) ([]byte, error) {
	if p.mapped.Key == nil {
		return p.encoder.AppendKey(dst, e.Key)
	}
	out, _, err := p.mapped.Key.Fit(dst, unlimited)
	return out, err
}

// addIdentity adds the headers that say which change a message is about.
func (out *parcel) addIdentity(p *plan, e *change.Event) {
	out.textHeader(change.OpHeader, e.Op.String())
	out.header(change.TableHeader, p.name)
	out.header(change.VersionHeader, out.take(strconv.AppendInt(out.data, e.Time, 10)))
	out.header("eventId", out.take(e.ID.Append(out.data)))
}

func (s *source) addHeaders(p *plan, e *change.Event) (err error) {
	out := s.parcel
	out.addIdentity(p, e)
	if s.recent.note(p.id, e) {
		s.Stats.Late.Add(1)
		out.textHeader("late", "true")
	}
	if e.Op == change.DeleteRange {
		text, err := p.encoder.AppendRange(out.data, e)
		if err != nil {
			return err
		}
		out.header(change.RangeHeader, out.take(text))
	}
	out.headers, out.data, err = p.mapped.AppendHeaders(out.headers, out.data)
	return err
}

// addValue returns the value. It is longer than room only if it could not be cut to fit.
func (s *source) addValue(p *plan, e *change.Event, room int) ([]byte, error) {
	out := s.parcel
	value, _, err := p.fitValue(out.data, e, unlimited)
	if err != nil {
		return nil, err
	}
	if len(value)-len(out.data) <= room {
		return out.take(value), nil
	}
	// The header that names what was cut takes room too, which can make more need cutting.
	for reserved := len(change.TruncatedHeader); p.Truncate; {
		short, cut, err := p.fitValue(nil, e, room-reserved)
		names := strings.Join(cut, ",")
		if err != nil || len(cut) == 0 {
			break
		}
		if needed := len(change.TruncatedHeader) + len(names); needed > reserved {
			reserved = needed
			continue
		}
		s.Stats.Truncated.Add(1)
		out.textHeader(change.TruncatedHeader, names)
		return out.copy(short), nil
	}
	return value[len(out.data):], nil
}

func (p *plan) fitValue(dst []byte, e *change.Event, limit int) (out []byte, cut []string, err error) {
	switch {
	case !p.rows:
		return p.encoder.FitChange(dst, e, limit)
	case p.mapped.Value != nil:
		return p.mapped.Value.Fit(dst, limit)
	default:
		return p.encoder.FitRow(dst, p.values, limit)
	}
}

// reject adds a dead letter that holds an event's key and the reason, or with no topic for it fails.
func (s *source) reject(p *plan, e *change.Event, reason error) error {
	out := s.parcel
	key, err := p.plain.AppendKey(out.data, e.Key)
	if err != nil {
		reason, key = errors.Join(reason, err), fmt.Appendf(out.data, `"0x%x"`, e.PartitionKey)
	}
	m := functions.Outgoing{Topic: s.deadLetters, Key: out.take(key)}
	m.PartitionKey = out.copy(e.PartitionKey)
	if s.DeadLetterTopic == "" {
		return functions.Final(fmt.Errorf("the %s of %s with key %s cannot be published to %s: %w; change the table's settings (such as "+
			"maxMessageBytes, onOversize or excludeColumns), or set deadLetterTopic to record such changes and go on",
			e.Op, p.table.Table, expression.Clip(string(m.Key)), p.topicName, reason))
	}
	if m.Value, err = json.Marshal(map[string]string{"error": reason.Error()}); err != nil {
		return err
	}
	first := len(out.headers)
	out.textHeader(functions.HeaderFormat, functions.DeadLetterFormat)
	out.textHeader(functions.HeaderError, reason.Error())
	out.textHeader(functions.HeaderTopic, p.topicName)
	out.addIdentity(p, e)
	m.Headers = slices.Clip(out.headers[first:])
	out.messages = append(out.messages, m)
	p.route.DeadLettered.Add(1)
	if count := s.Stats.DeadLettered.Add(1); count&(count-1) == 0 { // ever more seldom
		s.Logger.Warn("a change cannot be published; its key goes to the dead-letter topic",
			"table", p.table.String(), "topic", p.topicName, "error", reason, "count", count)
	}
	return nil
}

func (s *source) composeDDL(d *DDL) error {
	if s.DDLTopic == "" {
		return nil
	}
	topic, err := s.openDDLTopic(d.Table)
	if err != nil {
		return err
	}
	out, message := s.parcel, change.DDL{Op: d.Op, Name: s.publishedName(d.Table), Time: d.Time, CQL: d.CQL, Table: d.Table}
	m := functions.Outgoing{Topic: topic, Key: out.take(message.AppendKey(out.data))}
	m.PartitionKey, m.Value = m.Key, out.take(message.AppendValue(out.data))
	first := len(out.headers)
	out.textHeader(change.OpHeader, d.Op)
	out.textHeader(change.TableHeader, message.Name)
	m.Headers = slices.Clip(out.headers[first:])
	out.messages = append(out.messages, m)
	return nil
}
