package cdclog

import "path/filepath"

const mergedFile = "merged"

// WasMerged reports whether a state directory's source last sent its changes to an events topic, where
// some may still wait.
func WasMerged(stateDirectory string) bool {
	merged := false
	// A file that is there and cannot be read was written for this.
	return stateDirectory != "" && (readStateFile(filepath.Join(stateDirectory, mergedFile), &merged) != nil || merged)
}

// SetMerged records what WasMerged reports.
func (l *Log) SetMerged(merged bool) error {
	path := filepath.Join(l.options.StateDirectory, mergedFile)
	if !merged {
		return removeIfPresent(path)
	}
	return writeStateFile(path, true)
}
