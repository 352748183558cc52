package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cqlflow/codec/change"
	"cqlflow/codec/cql"
	"cqlflow/functions"
	"cqlflow/functions/source"
	"cqlflow/mapping"
	"cqlflow/mapping/reverse"
)

// A Stream is a table and one way in which a source publishes it. Its Topic is as Record.Topic.
type Stream struct {
	source.Stream
	Table *cql.Table
}

// A published is a stream as it is being read back.
type published struct {
	*subject
	name    string
	decoder *change.Decoder
}

type sourceFeed struct {
	*verifier
	topics map[string][]*published
}

// Source compares tables with what their topics add up to. It prints a report, and returns the number of differences.
func Source(ctx context.Context, o Options, streams []Stream) (int64, error) {
	f := &sourceFeed{newVerifier(o), map[string][]*published{}}
	f.topicIsCopy, f.feed = true, f
	for _, stream := range streams {
		s, err := f.addSubject(ctx, stream.Table)
		if err != nil {
			return 0, err
		}
		s.follow(&stream)
		for _, other := range f.topics[stream.Topic] {
			if other.name == stream.Name {
				s.skipped = "another table is published to that topic under the same name"
				other.skipped = s.skipped
			}
		}
		decoder := change.NewDecoder(stream.Table)
		decoder.IgnoresUnknown = true // a column may have been dropped
		f.topics[stream.Topic] = append(f.topics[stream.Topic], &published{s, stream.Name, decoder})
	}
	return f.run(ctx)
}

// follow says what a stream can show of its table.
func (s *subject) follow(stream *Stream) {
	s.topics, s.wholeRows = []string{stream.Topic}, stream.Content != "change"
	s.rereadsLists, s.cutsTimes = !s.wholeRows, s.wholeRows && stream.Format == "avro"
	for i := s.keyLength; i < len(s.table.Columns); i++ {
		c := &s.table.Columns[i]
		hidden := c.Type.Kind == cql.Custom && c.Type.Name == "empty" // in a compact table
		kept := (len(stream.Columns) == 0 || slices.Contains(stream.Columns, c.Name)) && !slices.Contains(stream.ExcludeColumns, c.Name)
		s.setCompared(i, kept && !hidden)
		s.projects = s.projects || !kept && c.Role == cql.Regular
	}
	if !stream.Backfill {
		s.ifOnlyInTable = "backfill is off, so rows from before the source began are not published; cqlflow backfill sends them"
	}
	if s.wholeRows {
		s.ifOnlyInTopic = "a row message does not say when its values expire, so a TTL that ran out shows as a difference"
	}
	plan, _ := reverse.Compile(reverse.Spec{
		Mapping: stream.Mapping, Filter: stream.Filter, Name: stream.Name, Avro: stream.Format == "avro", Formats: stream.Formats,
	}, s.table)
	switch {
	case plan == nil || plan.Key != nil || plan.Value != nil:
		s.skipped = "its mapping reshapes the key or the value, which cannot be turned back into rows"
	case len(stream.Operations) > 0 && slices.ContainsFunc([]string{"insert", "update", "delete"},
		func(op string) bool { return !slices.Contains(stream.Operations, op) }):
		s.skipped = "operations leaves out some changes, so the topic is not meant to add up to the table"
	case plan.Filters():
		s.followFilter(stream)
	}
}

// followFilter allows a filter under which a row that passes now has had all that matters published.
func (s *subject) followFilter(stream *Stream) {
	s.filter, _ = reverse.Compile(reverse.Spec{Filter: stream.Filter, Formats: stream.Formats}, s.table)
	for i := s.keyLength; i < len(s.table.Columns); i++ {
		if c := &s.table.Columns[i]; s.filter.Reads(i) && (!s.wholeRows || c.Role == cql.Static) {
			s.skipped = fmt.Sprintf("its filter reads %s, so it leaves out some changes to rows that it keeps", cql.QuoteName(c.Name))
		}
	}
}

func header(headers []mapping.Header, name string) []byte {
	for _, h := range slices.Backward(headers) {
		if h.Name == name {
			return h.Value
		}
	}
	return nil
}

func (*sourceFeed) meet(context.Context, []string) error { return nil }

func (f *sourceFeed) take(ctx context.Context, r *functions.Record) error {
	streams, name := f.topics[r.Topic], header(r.Headers, change.TableHeader)
	i := slices.IndexFunc(streams, func(p *published) bool { return p.name == string(name) })
	switch {
	case name == nil && len(streams) == 1:
		i = 0
	case name == nil:
		f.passOver(r, errors.New("it has no table header"))
		return nil
	case i < 0:
		f.passOver(r, fmt.Errorf("this file publishes no table %.100q there", name))
		return nil
	}
	p := streams[i]
	if p.skipped != "" {
		return nil
	}
	e, err := p.decode(r)
	if err != nil {
		f.passOver(r, err)
	}
	if e == nil {
		return nil
	}
	var cut []string
	if names := header(r.Headers, change.TruncatedHeader); names != nil {
		cut = strings.Split(string(names), ",")
	}
	if !p.wholeRows {
		return f.enterChange(ctx, p.subject, e, rowSnapshot, cut)
	}
	w := write{kind: rowInsert, stamp: f.arrival(r, exactTime)}
	if p.defaultTTL != 0 {
		micros, _ := strconv.ParseInt(string(header(r.Headers, change.VersionHeader)), 10, 64)
		w.expiry = someTimeAfter(micros/microsPerMilli/millisPerSecond, p.defaultTTL)
	}
	return f.enter(ctx, p.subject, e, w, cut)
}

// decode returns nil for a message that changes nothing.
func (p *published) decode(r *functions.Record) (*change.Event, error) {
	if r.Unreadable != nil {
		return nil, r.Unreadable
	}
	if !p.wholeRows {
		return p.decoder.Change(r.Value)
	}
	e, err := p.decoder.Row(r.Key, r.Value, header(r.Headers, change.OpHeader), header(r.Headers, change.RangeHeader))
	if err == nil && e.Op == change.Delete && e.Key[p.keyLength-1] == nil {
		e.Op = change.Update
		for _, column := range p.static {
			e.Set = append(e.Set, change.Cell{Column: column})
		}
	}
	return e, err
}
