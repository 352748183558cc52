.PHONY: test-ops

# OPS_FLAGS=-status-png=../docs/status.png remakes the picture, and -screenshots=DIR keeps one of each look.
test-ops: ## Test the status page in Chromium, and the alerts and the dashboard with promtool
	@scripts/require go java mvn chromium promtool
	promtool check rules --lint-fatal deploy/prometheus/alerts.yaml
	promtool test rules deploy/prometheus/alerts_test.yaml
	go test -count=1 -timeout 15m -tags ops -run '^TestOps(Page|Dashboard)' ./integration $(OPS_FLAGS)
