package cdclog

import "path/filepath"

const transactionalIDFile = "kafka-transactional-id"

// TransactionalID returns the Kafka transactional id that a state directory holds. One that has none is given fresh.
func TransactionalID(stateDirectory, fresh string) (id string, err error) {
	path := filepath.Join(stateDirectory, transactionalIDFile)
	if err := readStateFile(path, &id); err != nil || id != "" {
		return id, err
	}
	return fresh, writeStateFile(path, fresh)
}
