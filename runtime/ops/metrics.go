package ops

import (
	"cmp"
	"math"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// A metric is a counter if its name ends in _total, and otherwise a gauge or a histogram.
type metric struct {
	*prometheus.Desc
	kind prometheus.ValueType
}

func newMetric(name, help string, labels ...string) metric {
	m := metric{prometheus.NewDesc("cqlflow_"+name, help, append([]string{"pipeline"}, labels...), nil), prometheus.GaugeValue}
	if strings.HasSuffix(name, "_total") {
		m.kind = prometheus.CounterValue
	}
	return m
}

var (
	pipelineInfo = newMetric("pipeline_info", "Always 1.", "kind", "broker", "version")
	ready        = newMetric("ready", "1 while the pipeline is running and not stuck.")
	restarts     = newMetric("restarts_total", "Times that the pipeline was started again after a failure.")
	lag          = newMetric("lag_seconds", "Age of a sink's oldest unwritten record, or how long a source has been behind. It is 0 when caught up, and rises while stuck.")
	received     = newMetric("received_total", "Records taken from the broker, or changes taken from the log.")
	dropped      = newMetric("dropped_total", "Records dropped under ignoreErrors.")
	retries      = newMetric("retries_total", "Waits for Cassandra before trying again.")
	backlog      = newMetric("backlog_records", "Kafka records or Pulsar entries that the sink has yet to acknowledge.", "topic")

	records     = newMetric("records_total", "Records written to the table, or messages published to the topic.", "topic", "table")
	failures    = newMetric("failures_total", "Records or changes that could not be delivered.", "topic", "table")
	deadLetters = newMetric("dead_letters_total", "Failures that are stored in the dead-letter topic.", "topic", "table")
	batchSize   = newMetric("batch_size", "Rows in each request that Cassandra applied.", "topic", "table")
	latency     = newMetric("write_duration_seconds", "Time that Cassandra took over each request.", "topic", "table")

	unconfirmed     = newMetric("unconfirmed_total", "Changes whose row was published though no read showed the change.")
	relayed         = newMetric("relayed_total", "Changes sent to the events topic.")
	duplicates      = newMetric("duplicates_dropped_total", "Other replicas' copies of a change that were dropped.")
	dedupWindow     = newMetric("dedup_window_seconds", "How far back the merger now recognises a copy.")
	readersAlive    = newMetric("readers_alive", "Readers whose heartbeat has been heard lately.")
	readersExpected = newMetric("readers_expected", "Readers that there should be.")

	backfillRows     = newMetric("backfill_rows_total", "Existing rows that have been published.", "table")
	backfillProgress = newMetric("backfill_progress_ratio", "Share of the backfill that is done.", "table")

	cdcRawUsed  = newMetric("cdc_raw_used_bytes", "Size of the segments in cdc_raw.")
	cdcRawLimit = newMetric("cdc_raw_limit_bytes", "Size at which cdc_raw is full.")
	cdcRawLeft  = newMetric("cdc_raw_time_left_seconds", "Time until cdc_raw is full at its recent growth, or +Inf if it is not growing.")
	logDamage   = newMetric("log_damage_total", "Damaged places and missing segments in the commit log, and records of the events topic that were skipped.")
)

func metricsHandler(m *Monitor) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{m}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

type collector struct{ *Monitor }

// Describe describes nothing, since what there is depends on the pipelines.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	status := c.Status()
	for _, p := range status.Pipelines {
		e := exporter{out, p.Name}
		e.value(pipelineInfo, 1, p.Kind, p.Broker, status.Version)
		e.flow(&p)
		if p.Kind == "source" {
			e.capture(&p)
		}
	}
}

// An exporter sends the metrics of one pipeline.
type exporter struct {
	out      chan<- prometheus.Metric
	pipeline string
}

func (e exporter) labels(values []string) []string {
	values = append([]string{e.pipeline}, values...)
	for i, value := range values {
		values[i] = strings.ToValidUTF8(value, "\uFFFD")
	}
	return values
}

func (e exporter) value(m metric, value float64, labels ...string) {
	e.out <- prometheus.MustNewConstMetric(m.Desc, m.kind, value, e.labels(labels)...)
}

func (e exporter) count(m metric, count int64, labels ...string) {
	e.value(m, float64(count), labels...)
}

func (e exporter) histogram(m metric, h *Histogram, labels ...string) {
	if h != nil {
		e.out <- prometheus.MustNewConstHistogram(m.Desc, h.Count, h.Sum, h.AtMost, e.labels(labels)...)
	}
}

func (e exporter) flow(p *Pipeline) {
	if p.State == Running {
		e.value(ready, 1)
	} else {
		e.value(ready, 0)
	}
	e.value(lag, p.LagSeconds)
	e.count(restarts, p.Restarts)
	e.count(received, p.Received)
	e.count(dropped, p.Dropped)
	e.count(retries, p.Retries)
	for topic, count := range p.Backlog {
		e.count(backlog, count, topic)
	}
	for _, r := range p.Routes {
		e.count(records, r.Records, r.Topic, r.Table)
		e.count(failures, r.Failed, r.Topic, r.Table)
		e.count(deadLetters, r.DeadLettered, r.Topic, r.Table)
		e.histogram(batchSize, r.BatchRows, r.Topic, r.Table)
		e.histogram(latency, r.WriteSeconds, r.Topic, r.Table)
	}
}

func (e exporter) capture(p *Pipeline) {
	e.count(unconfirmed, p.Unconfirmed)
	e.count(relayed, p.Relayed)
	if m := p.Merge; m != nil {
		e.count(duplicates, m.Duplicates)
		e.value(dedupWindow, m.WindowSeconds)
		e.value(readersAlive, float64(m.ReadersAlive))
		e.value(readersExpected, float64(m.ReadersExpected))
	}
	for _, b := range p.Backfill {
		e.count(backfillRows, b.Rows, b.Table)
		e.value(backfillProgress, b.Progress, b.Table)
	}
	c := p.CDCRaw
	if c != nil || p.Merge != nil {
		e.count(logDamage, cmp.Or(c, new(CDCRaw)).Damaged+cmp.Or(p.Merge, new(Merge)).Damaged)
	}
	if c == nil {
		return
	}
	e.count(cdcRawUsed, c.UsedBytes)
	if c.LimitBytes > 0 {
		e.count(cdcRawLimit, c.LimitBytes)
		if c.SecondsLeft == 0 && c.Share() < 1 {
			e.value(cdcRawLeft, math.Inf(1))
		} else {
			e.value(cdcRawLeft, c.SecondsLeft)
		}
	}
}
