package cdclog

import (
	"crypto/md5"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"cqlflow/codec/commitlog"
)

const (
	segmentSize = 1 << 16
	// epochMicros is what the log's timestamps count from.
	epochMicros = 1442880000e6
)

// A liveSegment is a file that is written, linked and indexed as a node does it.
type liveSegment struct {
	commitlog.Segment
	t           testing.TB
	raw, own    string // cdc_raw, and the node's own link
	file        *os.File
	marker, end int64 // the open section's marker, and the first free byte
}

func words(values ...int64) (data []byte) {
	for _, v := range values {
		data = binary.BigEndian.AppendUint32(data, uint32(v))
	}
	return data
}

func checksum(parts ...[]byte) []byte {
	return words(int64(crc32.ChecksumIEEE(slices.Concat(parts...))))
}

func newLiveSegment(t testing.TB, raw, commitLog string, id int64, parameters string) *liveSegment {
	s := &liveSegment{Segment: commitlog.Segment{Version: 7, ID: id}, t: t, raw: raw}
	s.own = filepath.Join(commitLog, s.String())
	var err error
	s.file, err = os.Create(s.own)
	check(t, err)
	t.Cleanup(func() { check(t, s.file.Close()) })
	check(t, s.file.Truncate(segmentSize))
	n := words(int64(len(parameters)))
	header := slices.Concat(words(7, 0, id), n[2:], []byte(parameters), checksum(words(7, id, 0), n, []byte(parameters)))
	s.put(0, header)
	s.marker, s.end = int64(len(header)), int64(len(header))+8
	return s.link()
}

func (s *liveSegment) path() string { return filepath.Join(s.raw, s.String()) }

func (s *liveSegment) link() *liveSegment {
	check(s.t, os.Link(s.own, s.path()))
	return s
}

func (s *liveSegment) put(offset int64, data []byte) {
	_, err := s.file.WriteAt(data, offset)
	check(s.t, err)
}

// append adds entries without a marker, and write with one.
func (s *liveSegment) append(mutations ...[]byte) {
	for _, data := range mutations {
		size := words(int64(len(data)))
		entry := slices.Concat(size, checksum(size), data, checksum(size, data))
		s.put(s.end, entry)
		s.end += int64(len(entry))
	}
}

func (s *liveSegment) write(mutations ...[]byte) *liveSegment {
	s.append(mutations...)
	s.put(s.marker, slices.Concat(words(s.end), checksum(words(s.ID, 0, s.marker))))
	s.marker, s.end = s.end, s.end+8
	return s
}

func (s *liveSegment) index(text string) *liveSegment {
	check(s.t, os.WriteFile(filepath.Join(s.raw, s.IndexName()), []byte(text), 0o600))
	return s
}

func (s *liveSegment) sync() *liveSegment     { return s.index(fmt.Sprint(s.marker)) }
func (s *liveSegment) complete() *liveSegment { return s.index(fmt.Sprint(s.marker, "\nCOMPLETED")) }
func (s *liveSegment) replay() *liveSegment   { return s.index(fmt.Sprint(segmentSize, "\nCOMPLETED")) }

// release removes the node's own link, from a file that it wrote some time ago.
func (s *liveSegment) release() *liveSegment {
	check(s.t, os.Chtimes(s.own, time.Time{}, time.Now().Add(-time.Minute)))
	check(s.t, os.Remove(s.own))
	return s
}

func (s *liveSegment) unlink() { check(s.t, os.Remove(s.path())) }

// A testTable has a text key k and text columns. It was last changed at a time below 128.
type testTable struct {
	keyspace, name string
	id             byte
	time           byte
	cdc            bool
	columns        []string
}

func (t testTable) tableID() commitlog.TableID { return commitlog.TableID{0: 0xAB, 7: t.id, 15: 0xCD} }

func vbytes(text string) []byte { return append([]byte{byte(len(text))}, text...) }

func mutation(updates ...[]byte) []byte {
	return append([]byte{byte(len(updates))}, slices.Concat(updates...)...)
}

func update(id commitlog.TableID, key string, names []string, rows ...[]byte) []byte {
	data := slices.Concat(id[:], vbytes(key), []byte{0, 0, 0, 0, byte(len(names))})
	for _, name := range names {
		data = append(data, vbytes(name)...)
	}
	return append(append(data, slices.Concat(rows...)...), 1)
}

func clustering(values []string) (data []byte) {
	if len(values) > 0 {
		data = []byte{0}
	}
	for _, value := range values {
		data = append(data, vbytes(value)...)
	}
	return data
}

func liveRow(at byte, key []string, cells ...[]byte) []byte {
	data := slices.Concat([]byte{0x24}, clustering(key), []byte{at})
	for _, cell := range cells {
		data = append(append(data, 0x08), cell...)
	}
	return data
}

func systemID(table string) commitlog.TableID {
	id := commitlog.TableID(md5.Sum([]byte("system_schema" + table)))
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
	return id
}

// update sets the table's last column.
func (t testTable) update(key string) []byte {
	return update(t.tableID(), key, t.columns[len(t.columns)-1:], liveRow(t.time, nil, vbytes("x")))
}

func (t testTable) insert(key string) []byte { return mutation(t.update(key)) }

func (t testTable) ddl(columns ...string) []byte {
	id, cdc := t.tableID(), []byte{0}
	if t.cdc {
		cdc[0] = 1
	}
	var rows [][]byte
	for _, name := range columns {
		c := t.column(name)
		rows = append(rows, liveRow(t.time, []string{t.name, name}, vbytes(c.Order), vbytes(c.Kind), words(int64(c.Position)), vbytes(c.Type)))
	}
	return mutation(update(systemID("tables"), t.keyspace, []string{"cdc", "id"}, liveRow(t.time, []string{t.name}, cdc, id[:])),
		update(systemID("columns"), t.keyspace, []string{"clustering_order", "kind", "position", "type"}, rows...))
}

func (t testTable) create() []byte { return t.ddl(append([]string{"k"}, t.columns...)...) }

func (t testTable) drop(at byte) []byte {
	return mutation(update(systemID("tables"), t.keyspace, nil, slices.Concat([]byte{0x30}, clustering([]string{t.name}), []byte{at, 0})))
}

// with returns the table as it is after adding a column.
func (t testTable) with(column string) testTable {
	t.time, t.columns = t.time+1, append(slices.Clone(t.columns), column)
	return t
}

func (t testTable) stamp() commitlog.Stamp {
	return commitlog.Stamp{Timestamp: epochMicros + int64(t.time)}
}

func (t testTable) column(name string) commitlog.ColumnRow {
	row := commitlog.ColumnRow{Stamp: t.stamp(), Table: t.name, Name: name, Kind: "regular", Position: -1, Type: "text", Order: "none"}
	if name == "k" {
		row.Kind, row.Position = "partition_key", 0
	}
	return row
}

func schemasOf(tables ...testTable) []*commitlog.Schema {
	var all []*commitlog.Schema
	for _, t := range tables {
		i := slices.IndexFunc(all, func(s *commitlog.Schema) bool { return s.Keyspace == t.keyspace })
		if i < 0 {
			i, all = len(all), append(all, &commitlog.Schema{Keyspace: t.keyspace})
		}
		all[i].Tables = append(all[i].Tables, commitlog.TableRow{Stamp: t.stamp(), Name: t.name, ID: t.tableID(), CDC: t.cdc})
		for _, name := range append([]string{"k"}, t.columns...) {
			all[i].Columns = append(all[i].Columns, t.column(name))
		}
	}
	return all
}
