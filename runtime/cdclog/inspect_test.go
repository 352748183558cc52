package cdclog

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cqlflow/functions/source"
)

func (r *rig) inspect() error {
	snapshot, err := r.node.Schema(r.Context())
	check(r.T, err)
	_, err = Inspect(r.Context(), r.Options, snapshot)
	return errors.Join(InspectPaths(r.Options), err)
}

func TestInspectFindsSeveralFaultsAndTakesNoLock(t *testing.T) {
	withRig(t, func(r *rig) {
		r.begin()
		check(t, r.inspect()) // while the log is open
		r.close()

		r.node.info.HostID, r.node.info.DropsSegments, r.node.info.TotalSpace = "two", true, 1
		r.Named = []source.Named{{Keyspace: "shop", Table: "order", Key: "topic.x"}}
		check(t, os.WriteFile(filepath.Join(r.StateDirectory, schemaFile), nil, 0o600))
		err := r.inspect()
		for _, want := range []string{"that of node one", "schema is damaged", `did you mean "orders"?`} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("missing %q in: %v", want, err)
			}
		}
		if r.logged.count("cdc_block_writes: false") != 1 || r.logged.count("over half full") != 1 {
			t.Errorf("the warnings are:\n%s", r.logged.text.String())
		}
	})
}
