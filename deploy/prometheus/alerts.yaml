# Alerting rules for Prometheus. docs/operations.md says what to do about each.
# CqlflowDown needs the scrape job's name to start with cqlflow.
groups:
  - name: cqlflow
    rules:
      - alert: CqlflowDown
        expr: up{job=~"cqlflow.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "cqlflow at {{ $labels.instance }} does not answer"

      - alert: CqlflowNotReady
        expr: cqlflow_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pipeline }} is not at work; /readyz says why"

      - alert: CqlflowLagging
        expr: cqlflow_lag_seconds > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} is {{ $value | humanizeDuration }} behind"

      - alert: CqlflowRestarting
        expr: increase(cqlflow_restarts_total[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} keeps failing and being restarted"

      # The second half catches the first failure of a route that appeared with it.
      - alert: CqlflowRecordsFailing
        expr: |
          increase(cqlflow_failures_total[10m]) > 0
            or (cqlflow_failures_total > 0 unless cqlflow_failures_total offset 10m)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} cannot deliver records of topic {{ $labels.topic }}"

      - alert: CqlflowReaderMissing
        expr: min by (job, pipeline) (cqlflow_readers_expected - cqlflow_readers_alive) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} lacks {{ $value }} of its readers"

      - alert: CqlflowCDCRawHalfFull
        expr: cqlflow_cdc_raw_used_bytes / cqlflow_cdc_raw_limit_bytes >= 0.5
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "cdc_raw at {{ $labels.instance }} is {{ $value | humanizePercentage }} full"

      - alert: CqlflowCDCRawNearlyFull
        expr: |
          cqlflow_cdc_raw_used_bytes / cqlflow_cdc_raw_limit_bytes >= 0.8
            or cqlflow_cdc_raw_time_left_seconds < 1800 and cqlflow_cdc_raw_used_bytes / cqlflow_cdc_raw_limit_bytes >= 0.2
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "cdc_raw at {{ $labels.instance }} will soon be full, and Cassandra will refuse writes"

      - alert: CqlflowLogDamaged
        expr: |
          increase(cqlflow_log_damage_total[1h]) > 0
            or (cqlflow_log_damage_total > 0 unless cqlflow_log_damage_total offset 1h)
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pipeline }} met damage in the commit log or the events topic, and changes may be lost"
