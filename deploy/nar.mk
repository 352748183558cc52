# The archive's name as a built-in connector. With cassandra-enhanced it stands in for the DataStax one.
NAR_NAME ?= cqlflow
NAR_ARCHES ?= amd64 arm64

.PHONY: nar

nar: ## Build dist/cqlflow.nar, for `pulsar-admin sinks create`
	@scripts/require go javac mvn
	mkdir -p dist
	for arch in $(NAR_ARCHES); do \
		GOOS=linux GOARCH=$$arch go build -trimpath -buildvcs=false -ldflags '-s -w -X main.version=$(VERSION)' \
			-o bin/linux-$$arch/cqlflow ./cmd/cqlflow || exit; \
	done
	classpath=$$(go run ./scripts/classpath) && go run ./runtime/pulsario/shim -classpath "$$classpath" -name '$(NAR_NAME)' \
		-o dist/cqlflow.nar $(foreach arch,$(NAR_ARCHES),linux-$(arch)=bin/linux-$(arch)/cqlflow)
