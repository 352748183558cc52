package backfill

import (
	"context"
	"time"

	"cqlflow/codec/commitlog"
)

// plan adds a job's share of the ring as it is now, and returns what the broker does not have.
func (l *Log) plan(j *job, ring Ring) Ranges {
	if j.Ended() {
		return nil
	}
	share, why := ring.Own, "the readers beside the other nodes have the rest"
	switch {
	case j.Everything:
		share, why = ring.Local, "all that this datacenter holds"
	case l.Readers > 0 && l.Readers < ring.Nodes:
		share, why = ring.Local, "cdc.readers says that some nodes have no reader, so each reader scans all"
	case ring.Nodes == 1:
		why = "all that this datacenter holds"
	}
	if len(j.Owed) > 0 && !j.Everything && len(share.minus(j.Owed)) > 0 {
		l.Logger.Warn("this reader's share of the ring has grown; the backfill takes in the new ranges too", "table", j.Table)
	}
	j.Owed = j.Owed.Union(share)
	if j.measure(); j.began.IsZero() {
		j.State, j.began, j.beganAt = Running, time.Now(), j.Fraction
		if len(j.Sent) > 0 {
			l.Logger.Info("backfill resumed", "table", j.Table, "rows", j.Rows, "done", percent(j.Fraction))
		} else {
			l.Logger.Info("backfill started", "table", j.Table, "shareOfRing", percent(j.Owed.share()), "why", why)
		}
	}
	return j.Owed.minus(j.Sent)
}

// checkShares says when this node has taken over ranges since it finished a backfill. Their rows were another
// reader's to send, and nothing here can tell whether it did.
func (l *Log) checkShares() {
	ctx, cancel := context.WithTimeout(l.work, reportInterval)
	defer cancel()
	for _, c := range l.Catalog.Captured() {
		if owed := l.finishedShare(c.Table.ID, nil); len(owed) == 0 || owed[0] == WholeRing {
			continue
		}
		ring, err := l.Database.Ring(ctx, c.Table.Keyspace)
		if err != nil {
			return // the next check will do
		}
		if gained := ring.Own.minus(l.finishedShare(c.Table.ID, ring.Own)); len(gained) > 0 {
			l.Logger.Warn("this node has taken over ranges since its backfill; if their reader had not finished its own, run cqlflow backfill",
				"table", nameOf(c.Table), "shareOfRing", percent(gained.share()))
		}
	}
}

// finishedShare returns what a table's finished backfill answers for, if anything, and then adds to that.
func (l *Log) finishedShare(id commitlog.TableID, add Ranges) Ranges {
	l.mu.Lock()
	defer l.mu.Unlock()
	record, j := l.resting[id], l.current[id]
	if j != nil {
		record = j.Record
	}
	owed := record.Owed
	if record.State != Done {
		return add
	}
	if len(add.minus(owed)) > 0 {
		if record.Owed, l.changed = owed.Union(add), true; j != nil {
			j.Owed = record.Owed
		} else {
			l.resting[id] = record
		}
	}
	return owed
}
