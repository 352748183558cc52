package commitlog

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"strings"
)

// A segment starts with a header (CommitLogDescriptor):
//
//	u32 version | u64 id | u16 n | n bytes of JSON | u32 checksum
//
// The checksum covers the version, the id's low half, its high half and n, each as a u32, then the JSON.
const (
	headerPrefix = 14
	checksumSize = 4

	// The two versions share a layout. The later one allows local times past 2038.
	oldestVersion   = 7
	newestVersion   = 8
	firstDSEVersion = 100
)

// checksumWords is the CRC-32 of big-endian words. It goes byte by byte because the standard
// library's would move them to the heap.
func checksumWords(words ...uint32) uint32 {
	sum := ^uint32(0)
	for _, word := range words {
		var encoded [4]byte
		binary.BigEndian.PutUint32(encoded[:], word)
		for _, b := range encoded {
			sum = crc32.IEEETable[byte(sum)^b] ^ sum>>8
		}
	}
	return ^sum
}

func (r *Reader) readHeader() error {
	switch version := r.segment.Version; {
	case version >= firstDSEVersion:
		return &UnsupportedError{Segment: r.segment, Feature: DSEFormat}
	case version < oldestVersion || version > newestVersion:
		return &UnsupportedError{Segment: r.segment, Feature: UnknownVersion}
	}
	c, err := r.fresh(0, headerPrefix)
	if err != nil {
		return err
	}
	blank := allZero(c.data)
	version, id, n := c.u32(), c.u64(), c.u16()
	if c, err = r.fresh(headerPrefix, int64(n)+checksumSize); err != nil {
		return err
	}
	parameters, stored := c.take(uint64(n)), c.u32()
	sum := crc32.Update(checksumWords(version, uint32(id), uint32(id>>32), uint32(n)), crc32.IEEETable, parameters)
	switch intact := !c.short && sum == stored; {
	case blank && r.state.Synced == 0 && !r.state.Final:
		return ErrPending
	case !intact && r.state.Synced == 0 && !r.state.Final:
		return r.fault(0, "the header fails its checksum")
	case r.state.Size == 0 && r.state.Synced == 0:
		return io.EOF // the node stopped before it began the file
	case blank:
		return r.fault(0, "the header is missing")
	case !intact:
		return r.damage(0, "the header is cut short or fails its checksum")
	case Segment{int(version), int64(id)} != r.segment:
		return r.damage(0, fmt.Sprintf("the header is that of %s; was the file renamed?", Segment{int(version), int64(id)}))
	}
	if err := r.readParameters(parameters); err != nil {
		return err
	}
	end := headerPrefix + int64(n) + checksumSize
	r.section = section{marker: end, start: end}
	r.at = end + markerSize
	return nil
}

func (r *Reader) readParameters(text []byte) error {
	var parameters struct {
		CompressionClass              string
		EncCipher, EncKeyAlias, EncIV json.RawMessage
	}
	if err := json.Unmarshal(text, &parameters); err != nil {
		return r.damage(headerPrefix, "the header's parameters are not a JSON object of the usual form")
	}
	if parameters.EncCipher != nil || parameters.EncKeyAlias != nil || parameters.EncIV != nil {
		return &UnsupportedError{Segment: r.segment, Feature: Encryption}
	}
	if class := parameters.CompressionClass; class != "" {
		r.compressor = compressors[strings.TrimPrefix(class, "org.apache.cassandra.io.compress.")]
		if r.compressor == nil {
			return &UnsupportedError{Segment: r.segment, Feature: UnknownCompressor, Compressor: class}
		}
	}
	return nil
}

func allZero(data []byte) bool {
	for _, b := range data {
		if b != 0 {
			return false
		}
	}
	return true
}
