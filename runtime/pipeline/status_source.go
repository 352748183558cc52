package pipeline

import (
	"cmp"
	"fmt"
	"time"

	"cqlflow/runtime/ops"
)

// describeSource is describeSink for a source.
func (p *Pipeline) describeSource(s *ops.Pipeline) (lag time.Duration, stall string) {
	stats, reader := &p.SourceStats, &p.readerStats
	s.Kind, s.Received, s.Records = "source", stats.Changes.Load(), stats.Published.Load()
	s.DeadLettered, s.Unconfirmed = stats.DeadLettered.Load()+reader.DeadLettered.Load(), stats.Unconfirmed.Load()
	s.Failed, s.Relayed, s.Retries = s.DeadLettered, reader.Relayed.Load(), stats.Retries.Load()+reader.Retries.Load()
	for _, r := range stats.Routes() {
		dead := r.DeadLettered.Load()
		s.Routes = append(s.Routes, ops.Route{Topic: r.Topic, Table: r.Table, Records: r.Published.Load(), Failed: dead, DeadLettered: dead})
	}
	for _, b := range p.backfillProgress() {
		s.Backfill = append(s.Backfill, ops.Backfill{Table: b.Table, State: b.State, Rows: b.Rows, Progress: b.Fraction})
	}
	progress := s.Records + s.Relayed + stats.Filtered.Load() + stats.Netted.Load() + p.mergeStats.Duplicates.Load()
	log, open := p.logStats()
	if open {
		s.CDCRaw = &ops.CDCRaw{
			UsedBytes: log.UsedBytes, LimitBytes: log.TotalBytes, SecondsLeft: log.TimeLeft.Seconds(),
			Segments: log.Segments, Damaged: log.Damaged + log.Missing,
		}
		progress += log.Entries
	}
	if settings := p.Config.Source; p.merging() {
		if settings.Reads {
			s.Received = reader.Changes.Load()
		}
		if settings.Merges {
			s.Merge = p.describeMerger()
		} else {
			s.Records = s.Relayed // a reader's whole work
		}
	}

	lag = p.sourceLag()
	uncaptured, unmoved := p.uncaptured(), &p.watch.unmoved
	unmoved.observe(lag > 0, progress)
	switch still := unmoved.length(progress); {
	case stats.Waiting() || reader.Waiting():
		stall = waitingForCassandra
	case log.Unsaved != nil:
		stall = "cdc_raw will fill until this is mended: " + log.Unsaved.Error()
	case uncaptured != "":
		stall = uncaptured + " has a section, but was dropped or has lost cdc = true, so nothing of it is published"
	case min(still, lag) > stallLimit+p.longestHold():
		stall = fmt.Sprintf("it has changes to publish, and has finished none for %s", still.Round(time.Second))
	}
	if silence, _ := p.watch.silence(theBroker); s.Merge != nil { // in which the readers may have sent anything
		lag = max(lag, silence)
	}
	return lag, stall
}

// uncaptured names a table that would keep the source from starting now, if there is one.
func (p *Pipeline) uncaptured() string {
	log := p.capture.log.Load()
	if log == nil {
		return ""
	}
	captured := map[[2]string]bool{}
	for _, c := range log.Captured() {
		captured[[2]string{c.Table.Keyspace, c.Table.Name}] = true
	}
	for _, named := range p.Config.Source.Named {
		if !captured[[2]string{named.Keyspace, named.Table}] {
			return named.Keyspace + "." + named.Table
		}
	}
	return ""
}

func (p *Pipeline) describeMerger() *ops.Merge {
	stats := &p.mergeStats
	expected, readers := stats.Roster.Readers()
	m := &ops.Merge{
		Duplicates: stats.Duplicates.Load(), Damaged: stats.Damaged.Load(),
		WindowSeconds: stats.Window(p.Config.Source.Exchange.Retention).Seconds(), ReadersExpected: expected,
	}
	for _, r := range readers {
		m.Readers = append(m.Readers, ops.Reader{Name: cmp.Or(r.Host, r.HostID), HostID: r.HostID, Alive: r.Alive, Heard: r.Heard})
		if r.Alive {
			m.ReadersAlive++
		}
	}
	return m
}

// longestHold is how long the settings may keep a change waiting.
func (p *Pipeline) longestHold() time.Duration {
	s := p.Config.Source
	net := s.Discovered.Net
	for _, named := range s.Named {
		net = max(net, named.Net)
	}
	return net + s.ReorderWindow
}
