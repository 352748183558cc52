.PHONY: test-matrix

test-matrix: ## Run the source's workload and schema tests on Cassandra 4.1 and 4.0 (needs JAVA11_HOME)
	@scripts/require go java mvn
	@set -e; for version in 4.1.10 4.0.19; do \
		echo "Cassandra $$version"; \
		CQLFLOW_TEST_CASSANDRA_VERSION=$$version go test -count=1 -timeout 30m -run '^TestSource$$/^(workload|schema)' ./integration; \
	done
