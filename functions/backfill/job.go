package backfill

import (
	"context"
	"sync/atomic"
	"time"

	"cqlflow/codec/commitlog"
)

// A job is a backfill that this run works on. The Log's mutex guards it.
type job struct {
	Record
	id        commitlog.TableID
	keyspace  string
	notBefore time.Time
	// stop is nil until the scan begins.
	stop context.CancelFunc
	// The time left is judged from what has been done since began.
	began       time.Time
	beganAt     float64
	retrying    int
	outstanding int // rows that the source has, and the broker has not

	// largestRow is the size of the largest row lately, or 0 before the first, and rowsSized how many
	// there have been. They need no lock.
	largestRow, rowsSized atomic.Int64
}

// acknowledge notes that the broker has a batch.
func (j *job) acknowledge(m *mark, now time.Time) {
	j.Rows, j.Loose = j.Rows+int64(m.rows), j.Loose+int64(m.loose)
	if m.last {
		j.end(Done)
		return
	}
	j.Sent = j.Sent.Union(Ranges{m.covers})
	j.measure()
	if gained := j.Fraction - j.beganAt; gained > 0 {
		const longest = 10_000 * time.Hour // the first rows of a huge table could overflow a Duration
		left := float64(now.Sub(j.began)) * (1 - j.Fraction) / gained
		j.Left = time.Duration(min(left, float64(longest))).Round(time.Second)
	}
}

// wait counts the reads that are being tried again.
func (j *job) wait(change int) {
	switch j.retrying += change; {
	case j.Ended():
	case j.retrying > 0:
		j.State = Waiting
	default:
		j.State = Running
	}
}

func (j *job) measure() {
	if owed := j.Owed.share(); owed > 0 {
		j.Fraction = min(j.Sent.share()/owed, 1)
	}
}

func (j *job) end(state string) {
	if j.State, j.Sent, j.Left = state, nil, 0; state == Done {
		j.Fraction = 1
	}
	if j.stop != nil {
		j.stop()
	}
}

const (
	// pageBytes is what a page should come to. The server pages by rows, so that is aimed at by the size of
	// those before, and a number of rows bounds the harm when they were no guide. The server spends a third
	// less on pages of mostRows, which are earned by reading 32 times as many.
	pageBytes = 1 << 20
	firstRows = 8
	earlyRows = 256
	mostRows  = 1024
	// columnOverhead is about what a column takes in a page and its events, beside its bytes.
	columnOverhead = 100
)

func (j *job) pageRows() int {
	largest := j.largestRow.Load()
	if largest == 0 {
		return firstRows
	}
	earned := min(max(earlyRows, j.rowsSized.Load()/32), mostRows)
	return int(max(1, min(pageBytes/largest, earned)))
}

// sized learns from a page. One large row is forgotten over some dozens of them.
func (j *job) sized(page *Page) {
	if len(page.Rows) == 0 {
		return
	}
	largest := j.largestRow.Load()
	largest -= largest / 16
	for _, row := range page.Rows {
		size := 0
		for _, c := range row.Columns {
			size += columnOverhead + len(c.Data) + len(c.WriteTime) + len(c.TTL)
		}
		largest = max(largest, int64(size), 1)
	}
	j.largestRow.Store(largest)
	j.rowsSized.Add(int64(len(page.Rows)))
}
