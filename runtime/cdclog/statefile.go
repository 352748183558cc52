package cdclog

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
)

// A state file is one line, then JSON:
//
//	cqlflow-state <format> <CRC-32 of the JSON, in hex>
const (
	stateMagic  = "cqlflow-state"
	stateFormat = 1
)

// writeStateFile replaces a file such that a crash leaves either the old content or the new.
func writeStateFile(path string, content any) error {
	body, err := json.Marshal(content)
	if err != nil {
		return err
	}
	body = append(body, '\n')
	head := fmt.Appendf(nil, "%s %d %08x\n", stateMagic, stateFormat, crc32.ChecksumIEEE(body))
	return replaceFile(path, func(f *os.File) error {
		_, err := f.Write(append(head, body...))
		return err
	})
}

func replaceFile(path string, fill func(*os.File) error) error {
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(fill(f), f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	return syncDirectory(filepath.Dir(path))
}

func syncDirectory(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// readStateFile leaves content alone if there is no file.
func readStateFile(path string, content any) error {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return settingError(stateKey, "%v", err)
	}
	head, body, _ := bytes.Cut(data, []byte("\n"))
	var format int
	var checksum uint32
	_, err = fmt.Sscanf(string(head), stateMagic+" %d %x", &format, &checksum)
	if format > stateFormat {
		return settingError(stateKey, "%s has format %d, and this cqlflow reads only up to %d; run the newer cqlflow that wrote it",
			path, format, stateFormat)
	}
	if err != nil || checksum != crc32.ChecksumIEEE(body) || json.Unmarshal(body, content) != nil {
		return settingError(stateKey, "%s is damaged. Restore it, or delete it: the source then reads cdc_raw from its "+
			"oldest segment or the schema from the node, and may repeat messages", path)
	}
	return nil
}
