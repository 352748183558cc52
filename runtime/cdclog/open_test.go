package cdclog

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cqlflow/functions/source"
)

func TestFaultsOfTheSetUp(t *testing.T) {
	rewrite := func(name string, edit func([]byte) []byte) func(*rig) {
		return func(r *rig) {
			path := filepath.Join(r.StateDirectory, name)
			data, err := os.ReadFile(path)
			check(r.T, errors.Join(err, os.WriteFile(path, edit(data), 0o600)))
		}
	}
	naming := func(keyspace, table string) func(*rig) {
		return func(r *rig) {
			r.node.has(orders, testTable{"shop", "Plain", 2, 10, false, nil}, testTable{"cache", "t", 3, 10, true, nil})
			r.node.snapshot.Volatile = []string{"cache"}
			r.Named = []source.Named{{Keyspace: keyspace, Table: table, Key: "topic.x"}}
		}
	}
	for _, test := range []struct {
		key, text string
		arrange   func(*rig)
	}{
		{directoryKey, "does not exist", func(r *rig) { r.Directory += "x" }},
		{directoryKey, "is not a directory", func(r *rig) { r.Directory = r.segment(11).path() }},
		{directoryKey, "did you mean", func(r *rig) { r.Directory, r.StateDirectory = filepath.Dir(r.Directory), r.TempDir() }},
		{directoryKey, "not a cdc_raw", func(r *rig) { r.Directory, r.StateDirectory = r.TempDir(), r.TempDir() }},
		{directoryKey, "commit log directory", func(r *rig) { r.Directory = r.commitLog }},
		{directoryKey, "commit log directory", func(r *rig) { r.node.info.CommitLogDirectory = r.Directory }},
		{directoryKey, "in use by another source", func(r *rig) { r.open(); r.StateDirectory = r.TempDir() }},
		{stateKey, "in use by another source", func(r *rig) { r.open() }},
		{stateKey, "inside cdc.directory", func(r *rig) { r.StateDirectory = filepath.Join(r.Directory, "a", "b") }},
		{stateKey, "inside cdc.directory", func(r *rig) {
			r.StateDirectory = filepath.Join(r.TempDir(), "link")
			check(r.T, os.Symlink(r.Directory, r.StateDirectory))
		}},
		{stateKey, "that of node one", func(r *rig) { r.node.info.HostID = "two" }},
		{stateKey, "has format 2", rewrite("positions", func([]byte) []byte { return []byte("cqlflow-state 2 anything") })},
		{stateKey, "positions is damaged", rewrite("positions", func(b []byte) []byte { return b[:len(b)/2] })},
		{stateKey, "positions is damaged", rewrite("positions", func([]byte) []byte { return nil })},
		{stateKey, "schema is damaged", rewrite("schema", func(b []byte) []byte { return bytes.Replace(b, []byte("text"), []byte("blob"), 1) })},
		{nodeKey, "cdc_enabled: true", func(r *rig) { r.node.info.CDCDisabled = true }},
		{"topic.x", `ALTER TABLE shop."Plain" WITH cdc = true;`, naming("shop", "Plain")},
		{"topic.x", `no table "order"; did you mean "orders"?`, naming("shop", "order")},
		{"topic.x", `no keyspace "shops"`, naming("shops", "orders")},
		{"topic.x", "durable_writes = true", naming("cache", "t")},
	} {
		t.Run(test.text, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.begin()
				r.close()
				test.arrange(r)
				_, err := Open(r.Context(), r.Options)
				if setting, ok := errors.AsType[*SettingError](err); !ok || setting.Key != test.key || !strings.Contains(setting.Message, test.text) {
					r.Errorf("got %v", err)
				}
			})
		})
	}
}

func TestOpenWaitsForTheNodeAndIgnoresAHalfWrittenSave(t *testing.T) {
	withRig(t, func(r *rig) {
		r.begin().write(orders.insert("a"))
		r.close()
		check(r.T, os.WriteFile(filepath.Join(r.StateDirectory, "positions.new"), []byte("cqlflow-st"), 0o600))
		r.node.down = true
		time.AfterFunc(time.Minute, func() { r.node.change(func() { r.node.down = false }) })
		r.open()
		r.want("a")
	})
}

func TestAnotherNodeAtTheAddressStopsTheLog(t *testing.T) {
	withRig(t, func(r *rig) {
		r.begin()
		r.node.change(func() { r.node.info.HostID = "two" })
		if _, err := r.read(5 * time.Second); !isSetting(err) {
			r.Errorf("got %v", err)
		}
	})
}
