# promtool test rules deploy/prometheus/alerts_test.yaml
# Each alert has series that must fire it, beside one that must not.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - name: CqlflowDown
    interval: 1m
    input_series:
      - {series: 'up{job="cqlflow",instance="db1"}', values: 1 0x9}
      - {series: 'up{job="other",instance="db1"}', values: 0x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: CqlflowDown, exp_alerts: []}
      - eval_time: 4m
        alertname: CqlflowDown
        exp_alerts:
          - exp_labels: {severity: critical, job: cqlflow, instance: db1}
            exp_annotations: {summary: "cqlflow at db1 does not answer"}
  - name: CqlflowNotReady
    interval: 1m
    input_series:
      - {series: 'cqlflow_ready{pipeline="stuck"}', values: 1 0x9}
      - {series: 'cqlflow_ready{pipeline="blip"}', values: 1 0 0 1x7}
    alert_rule_test:
      - {eval_time: 4m, alertname: CqlflowNotReady, exp_alerts: []}
      - eval_time: 7m
        alertname: CqlflowNotReady
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: stuck}
            exp_annotations: {summary: "stuck is not at work; /readyz says why"}
  - name: CqlflowLagging
    interval: 1m
    input_series:
      - {series: 'cqlflow_lag_seconds{pipeline="slow"}', values: 0+60x20}
      - {series: 'cqlflow_lag_seconds{pipeline="quick"}', values: 2x20}
    alert_rule_test:
      - {eval_time: 12m, alertname: CqlflowLagging, exp_alerts: []}
      - eval_time: 20m
        alertname: CqlflowLagging
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: slow}
            exp_annotations: {summary: "slow is 20m 0s behind"}
  - name: CqlflowRestarting
    interval: 1m
    input_series:
      - {series: 'cqlflow_restarts_total{pipeline="often"}', values: 0x30 1 2 3 4}
      - {series: 'cqlflow_restarts_total{pipeline="once"}', values: 0x30 1 1 1 1}
    alert_rule_test:
      - eval_time: 34m
        alertname: CqlflowRestarting
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: often}
            exp_annotations: {summary: "often keeps failing and being restarted"}
  - name: CqlflowRecordsFailing
    interval: 1m
    input_series:
      - {series: 'cqlflow_failures_total{pipeline="p",topic="old"}', values: 4x20 5x20}
      - {series: 'cqlflow_failures_total{pipeline="p",topic="new"}', values: _x20 1x20}
      - {series: 'cqlflow_failures_total{pipeline="p",topic="fine"}', values: 0x40}
    alert_rule_test:
      - {eval_time: 15m, alertname: CqlflowRecordsFailing, exp_alerts: []}
      - eval_time: 23m
        alertname: CqlflowRecordsFailing
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: p, topic: old}
            exp_annotations: {summary: "p cannot deliver records of topic old"}
          - exp_labels: {severity: warning, pipeline: p, topic: new}
            exp_annotations: {summary: "p cannot deliver records of topic new"}
      - {eval_time: 40m, alertname: CqlflowRecordsFailing, exp_alerts: []}
  - name: CqlflowReaderMissing
    interval: 1m
    input_series:
      - {series: 'cqlflow_readers_expected{job="j",instance="db1",pipeline="p"}', values: 3x20}
      - {series: 'cqlflow_readers_alive{job="j",instance="db1",pipeline="p"}', values: 3x9 2x10}
      - {series: 'cqlflow_readers_expected{job="j",instance="db2",pipeline="p"}', values: 3x20}
      - {series: 'cqlflow_readers_alive{job="j",instance="db2",pipeline="p"}', values: 0x9 2x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: CqlflowReaderMissing, exp_alerts: []}
      - eval_time: 16m
        alertname: CqlflowReaderMissing
        exp_alerts:
          - exp_labels: {severity: warning, job: j, pipeline: p}
            exp_annotations: {summary: "p lacks 1 of its readers"}
  - name: CqlflowCDCRawHalfFull
    interval: 1m
    input_series:
      - {series: 'cqlflow_cdc_raw_used_bytes{instance="db1"}', values: 60x5}
      - {series: 'cqlflow_cdc_raw_limit_bytes{instance="db1"}', values: 100x5}
      - {series: 'cqlflow_cdc_raw_used_bytes{instance="db2"}', values: 40x5}
      - {series: 'cqlflow_cdc_raw_limit_bytes{instance="db2"}', values: 100x5}
    alert_rule_test:
      - eval_time: 5m
        alertname: CqlflowCDCRawHalfFull
        exp_alerts:
          - exp_labels: {severity: warning, instance: db1}
            exp_annotations: {summary: "cdc_raw at db1 is 60% full"}
  - name: CqlflowCDCRawNearlyFull
    interval: 1m
    input_series:
      - {series: 'cqlflow_cdc_raw_used_bytes{instance="high"}', values: 85x5}
      - {series: 'cqlflow_cdc_raw_limit_bytes{instance="high"}', values: 100x5}
      - {series: 'cqlflow_cdc_raw_time_left_seconds{instance="high"}', values: 99999x5}
      - {series: 'cqlflow_cdc_raw_used_bytes{instance="fast"}', values: 30x5}
      - {series: 'cqlflow_cdc_raw_limit_bytes{instance="fast"}', values: 100x5}
      - {series: 'cqlflow_cdc_raw_time_left_seconds{instance="fast"}', values: 600x5}
      - {series: 'cqlflow_cdc_raw_used_bytes{instance="burst"}', values: 5x5}
      - {series: 'cqlflow_cdc_raw_limit_bytes{instance="burst"}', values: 100x5}
      - {series: 'cqlflow_cdc_raw_time_left_seconds{instance="burst"}', values: 600x5}
      - {series: 'cqlflow_cdc_raw_used_bytes{instance="slow"}', values: 60x5}
      - {series: 'cqlflow_cdc_raw_limit_bytes{instance="slow"}', values: 100x5}
      - {series: 'cqlflow_cdc_raw_time_left_seconds{instance="slow"}', values: 99999x5}
    alert_rule_test:
      - eval_time: 5m
        alertname: CqlflowCDCRawNearlyFull
        exp_alerts:
          - exp_labels: {severity: critical, instance: high}
            exp_annotations: {summary: "cdc_raw at high will soon be full, and Cassandra will refuse writes"}
          - exp_labels: {severity: critical, instance: fast}
            exp_annotations: {summary: "cdc_raw at fast will soon be full, and Cassandra will refuse writes"}
  - name: CqlflowLogDamaged
    interval: 1m
    input_series:
      - {series: 'cqlflow_log_damage_total{pipeline="later"}', values: 0 0 1x80}
      - {series: 'cqlflow_log_damage_total{pipeline="at-start"}', values: 1x80}
      - {series: 'cqlflow_log_damage_total{pipeline="sound"}', values: 0x80}
    alert_rule_test:
      - eval_time: 5m
        alertname: CqlflowLogDamaged
        exp_alerts:
          - exp_labels: {severity: critical, pipeline: later}
            exp_annotations: {summary: "later met damage in the commit log or the events topic, and changes may be lost"}
          - exp_labels: {severity: critical, pipeline: at-start}
            exp_annotations: {summary: "at-start met damage in the commit log or the events topic, and changes may be lost"}
      - {eval_time: 75m, alertname: CqlflowLogDamaged, exp_alerts: []}
