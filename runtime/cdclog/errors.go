package cdclog

import "fmt"

// The configuration keys that a SettingError can name, apart from those of tables.
const (
	directoryKey = "cdc.directory"
	stateKey     = "cdc.stateDirectory"
	nodeKey      = "contactPoints"
)

// A SettingError is a fault of the set-up, which waiting will not mend. Open may return several, joined.
type SettingError struct {
	Key     string
	Message string
}

func (e *SettingError) Error() string { return e.Key + ": " + e.Message }

func settingError(key, format string, args ...any) error {
	return &SettingError{key, fmt.Sprintf(format, args...)}
}

// A DamageError is a part of the log that is missing or cannot be decoded, and may have held changes.
type DamageError struct {
	Segment string // the file's path
	Offset  int64
	Missing bool
	Err     error
}

func (e *DamageError) Error() string {
	wayOut := "to set the segment aside and go on without what cannot be read"
	if e.Missing {
		wayOut = "to go on without its changes, unless you can put the file back"
	}
	return fmt.Sprintf("%s, offset %d: %v; set cdc.onDamage: skip %s", e.Segment, e.Offset, e.Err, wayOut)
}

func (e *DamageError) Unwrap() error { return e.Err }
