package commitlog

// After an update's head come its items, each starting with a byte of flags (UnfilteredSerializer).
// A range marker (ClusteringBoundOrBoundary) is:
//
//	u8 itemMarker | u8 kind | u16 count | that many clustering values | closing deletion | opening deletion
//
// Its kind says which of the two deletions it has.
const (
	itemEnd    = 0x01
	itemMarker = 0x02
)

// An edge is how a marker ends one range or starts the next.
type edge uint8

const (
	noEdge edge = iota
	exclusive
	inclusive
)

var markerKinds = [...]struct{ end, start edge }{
	0: {end: exclusive},
	1: {start: inclusive},
	2: {end: exclusive, start: inclusive},
	5: {end: inclusive, start: exclusive},
	6: {end: inclusive},
	7: {start: exclusive},
}

func (d *Decoder) readItems(u *Update) {
	firstRow, firstRange := len(d.rows), len(d.ranges)
	open := false
	for flags := d.in.u8(); flags != itemEnd && d.ok(); flags = d.in.u8() {
		if flags == itemMarker {
			open = d.readMarker(open)
		} else {
			d.readRow(flags, false)
		}
	}
	if open {
		d.malformed("a range deletion never ends")
	}
	u.Rows, u.Ranges = since(d.rows, firstRow), since(d.ranges, firstRange)
}

// readMarker is told whether the last of d.ranges still lacks its end, and returns the same.
func (d *Decoder) readMarker(open bool) bool {
	kind, count := int(d.in.u8()), int(d.in.u16())
	if kind >= len(markerKinds) || markerKinds[kind].end == noEdge && markerKinds[kind].start == noEdge {
		d.malformed("a range marker is of an unknown kind")
		return false
	}
	end, start := markerKinds[kind].end, markerKinds[kind].start
	if count > len(d.table.clustering) || open != (end != noEdge) {
		d.malformed("a range marker is too long or out of turn")
		return false
	}
	values := d.readClustering(d.table.clustering[:count])
	if end != noEdge {
		last := &d.ranges[len(d.ranges)-1]
		last.End = Bound{values, end == inclusive}
		if d.readDeletion().Timestamp != last.Deletion.Timestamp {
			d.malformed("the two ends of a range deletion have different timestamps")
		}
	}
	if start != noEdge {
		d.ranges = append(d.ranges, Range{Start: Bound{values, start == inclusive}, Deletion: d.readDeletion()})
	}
	return start != noEdge
}

// readClustering reads a value for each column (ClusteringPrefix). Before every 32 comes a uv with
// two bits for each: the lower says that it is empty, the higher that it is null.
func (d *Decoder) readClustering(columns []*column) [][]byte {
	start := len(d.values)
	var mask uint64
	for i, col := range columns {
		if i%32 == 0 {
			mask = d.in.uv()
		}
		var value []byte
		switch mask & 3 {
		case 0:
			value = d.in.value(col.width)
		case 1:
			value = []byte{}
		}
		d.appendValue(col, value)
		mask >>= 2
	}
	return since(d.values, start)
}
