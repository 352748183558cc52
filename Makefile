# A target followed by "## text" is listed by a bare `make`.
.DEFAULT_GOAL := help

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

# The program is pure Go. Only the race detector turns cgo on.
export CGO_ENABLED := 0
# So that tests and releases share Go's build cache.
export GOFLAGS := -trimpath $(filter-out -trimpath,$(GOFLAGS))

.PHONY: help build test lint unit integration test-scale chaos soak fuzz demo bench

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/cqlflow
	@scripts/require go
	go build -trimpath -buildvcs=false -ldflags '-s -w -X main.version=$(VERSION)' -o bin/cqlflow ./cmd/cqlflow

test: ## Run lint, unit and integration
	@scripts/require go java javac mvn python3
	@$(MAKE) --no-print-directory unit
	@# The linters use the time that the suite spends waiting for its servers.
	@$(MAKE) --no-print-directory -j2 lint integration LINT_PRIORITY='nice -n 19'

lint: ## Check the Go and Java sources
	@scripts/require go javac mvn
	$(LINT_PRIORITY) go vet ./...
	$(LINT_PRIORITY) scripts/golangci-lint run
	$(LINT_PRIORITY) scripts/lint-java

unit: ## Run the tests that need no server, under the race detector
	@scripts/require go
	scripts/with-cgo go test -race -short ./...

integration: ## Run the tests against real Cassandra, Kafka and Pulsar
	@scripts/require go java javac mvn python3
	go test -count=1 ./integration/servers
	go test -count=1 -timeout 70m $(TEST_FLAGS) ./integration
	go test -count=1 -timeout 20m $(TEST_FLAGS) ./integration/chaos

test-scale: ## Backfill and verify a million rows, on one node and on three
	@scripts/require go java mvn
	CQLFLOW_TEST_ROWS=1000000 go test -v -count=1 -timeout 60m -run 'TestCluster/backfill|TestVerifyFindsPlantedRows' ./integration

chaos: ## Run RUNS (30) random fault schedules on the whole loop, from SEED if it is set
	@scripts/require go java mvn
	go test ./integration/chaos -count=1 -v -timeout 0 -run Campaign -runs $(or $(RUNS),30) -seed $(or $(SEED),0)

soak: ## Run the whole loop for SOAK (30m), and fail if a process grows
	@scripts/require go java mvn
	go test ./integration/chaos -count=1 -v -timeout 0 -run Soak -soak $(or $(SOAK),30m)

fuzz: ## Fuzz each parser, or those that match FUZZ, for FUZZTIME (5m)
	@scripts/require go
	scripts/fuzz '$(FUZZ)'

demo: ## Start the servers, turn sample orders into rows, and the rows' changes back into messages
	@scripts/require go java mvn
	@$(MAKE) --no-print-directory build
	go run ./integration/demo

bench: ## Measure cqlflow beside Debezium, and the DataStax sinks in PEER_NAR and PEER_KAFKA_SINK
	@scripts/require go java javac mvn
	go run ./integration/bench $(BENCH_FLAGS)

-include deploy/*.mk
