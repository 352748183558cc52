package commitlog

import (
	"encoding/binary"

	"cqlflow/codec/cql"
)

// A row (UnfilteredSerializer) and its cells (Cell):
//
//	row    u8 flags
//	       u8 more flags           if rowExtended
//	       clustering values       unless extendedStatic
//	       timestamp               if rowHasLiveness
//	       TTL | local time        if rowExpires
//	       deletion                if rowDeleted
//	       subset of the names     unless rowHasAllColumns
//	       for each column, one cell; or if it is a non-frozen collection or UDT:
//	           deletion, if rowClearsColumns | uv count | that many cells
//
//	cell   u8 flags
//	       timestamp               unless cellHasRowTimestamp
//	       local time              if cellTombstone or cellExpires, unless cellHasRowExpiry
//	       TTL                     if cellExpires, unless cellHasRowExpiry
//	       vbytes path             in a non-frozen collection or UDT
//	       value                   unless cellEmpty; after a path it always has a length
const (
	rowHasLiveness   = 0x04
	rowExpires       = 0x08
	rowDeleted       = 0x10
	rowHasAllColumns = 0x20
	rowClearsColumns = 0x40
	rowExtended      = 0x80
	extendedStatic   = 0x01

	cellTombstone       = 0x01
	cellExpires         = 0x02
	cellEmpty           = 0x04
	cellHasRowTimestamp = 0x08
	cellHasRowExpiry    = 0x10
	cellFlags           = 0x1f
)

// readRow appends a row to d.rows and returns it, unless it changes nothing.
func (d *Decoder) readRow(flags byte, static bool) *Row {
	isStatic := flags&rowExtended != 0 && d.in.u8()&extendedStatic != 0
	if isStatic != static || flags&(itemEnd|itemMarker) != 0 {
		d.malformed("a row has impossible flags")
		return nil
	}
	var row Row
	columns := d.static
	if !static {
		columns, row.Clustering = d.regular, d.readClustering(d.table.clustering)
	}
	if flags&rowHasLiveness != 0 {
		row.Liveness = Liveness{Timestamp: d.readTimestamp(), Present: true}
	}
	if flags&rowExpires != 0 {
		row.Liveness.Expiry = Expiry{TTL: d.readTTL(), ExpiresAt: d.readLocalTime()}
	}
	if flags&rowDeleted != 0 {
		row.Deletion = d.readDeletion()
	}
	if flags&rowHasAllColumns == 0 {
		columns = d.readSubset(columns)
	}
	d.readColumns(&row, columns, flags&rowClearsColumns != 0)
	if !row.Liveness.Present && !row.Deletion.Deleted && len(row.Cells) == 0 && len(row.Cleared) == 0 {
		return nil
	}
	d.rows = append(d.rows, row)
	return &d.rows[len(d.rows)-1]
}

// readSubset returns the columns that a row has (Columns.Serializer). Of fewer than 64, a uv has a
// bit for each one absent. Of more, a uv counts those absent, and then come the rising uv indexes
// of those present, if they are under half, or else of those absent.
func (d *Decoder) readSubset(all []*column) []*column {
	d.present = d.present[:0]
	absent, total := d.in.uv(), uint64(len(all))
	switch {
	case total < 64 && absent>>total == 0:
		for i, col := range all {
			if absent>>i&1 == 0 {
				d.present = append(d.present, col)
			}
		}
	case total < 64 || absent > total:
		d.malformed("a row lacks more columns than there are")
	case total-absent < total/2:
		d.readIndexes(all, total-absent, true)
	default:
		d.readIndexes(all, absent, false)
	}
	return d.present
}

func (d *Decoder) readIndexes(all []*column, count uint64, ofPresent bool) {
	var next uint64
	for range count {
		i := d.in.uv()
		switch {
		case i < next || i >= uint64(len(all)):
			d.malformed("a row's column indexes are out of order or range")
			return
		case ofPresent:
			d.present = append(d.present, all[i])
		default:
			d.present = append(d.present, all[next:i]...)
		}
		next = i + 1
	}
	if !ofPresent {
		d.present = append(d.present, all[next:]...)
	}
}

func (d *Decoder) readColumns(row *Row, columns []*column, withDeletions bool) {
	firstCell, firstCleared := len(d.cells), len(d.cleared)
	for _, col := range columns {
		count := 1
		if col.multiCell {
			if withDeletions {
				d.readColumnDeletion(col)
			}
			count = d.in.count()
		}
		for ; count > 0 && d.ok(); count-- {
			d.readCell(col, &row.Liveness)
		}
	}
	row.Cells, row.Cleared = since(d.cells, firstCell), since(d.cleared, firstCleared)
}

func (d *Decoder) readColumnDeletion(col *column) {
	if deletion := d.readDeletion(); deletion.Deleted && col.keeps(deletion.Timestamp) {
		d.cleared = append(d.cleared, ColumnDeletion{col.index, deletion})
	}
}

func (d *Decoder) readCell(col *column, row *Liveness) {
	flags := d.in.u8()
	if flags&^cellFlags != 0 || (flags&(cellHasRowTimestamp|cellHasRowExpiry) != 0 && !row.Present) {
		d.malformed("a cell has impossible flags")
	}
	cell := Cell{Column: col.index, Timestamp: row.Timestamp, Tombstone: flags&cellTombstone != 0, Value: []byte{}}
	if flags&cellHasRowTimestamp == 0 {
		cell.Timestamp = d.readTimestamp()
	}
	switch {
	case flags&cellHasRowExpiry != 0:
		cell.Expiry = row.Expiry
	case flags&cellExpires != 0:
		cell.Expiry = Expiry{ExpiresAt: d.readLocalTime(), TTL: d.readTTL()}
	case cell.Tombstone:
		d.readLocalTime()
	}
	width := col.width
	if col.multiCell {
		cell.Path, width = d.in.vbytes(), variable
	}
	if flags&cellEmpty == 0 {
		cell.Value = d.in.value(width)
	}
	if cell.Tombstone {
		cell.Value = nil
	}
	if !col.keeps(cell.Timestamp) {
		return
	}
	if col.hasUDT {
		d.checkCellFields(col, &cell)
	}
	d.cells = append(d.cells, cell)
}

func (d *Decoder) checkCellFields(col *column, cell *Cell) {
	t := col.Type
	switch {
	case !col.multiCell:
		d.checkFields(col, t, cell.Value)
	case t.Kind == cql.List:
		d.checkFields(col, t.Elems[0], cell.Value)
	case t.Kind == cql.Set:
		d.checkFields(col, t.Elems[0], cell.Path)
	case t.Kind == cql.Map:
		d.checkFields(col, t.Elems[0], cell.Path)
		d.checkFields(col, t.Elems[1], cell.Value)
	case len(cell.Path) != 2:
		d.malformed("the path of a UDT's cell is not a field's index")
	case int(binary.BigEndian.Uint16(cell.Path)) >= len(t.Elems):
		d.fail(&UnknownFieldError{d.table, col.Name, t})
	default:
		d.checkFields(col, t.Elems[binary.BigEndian.Uint16(cell.Path)], cell.Value)
	}
}
