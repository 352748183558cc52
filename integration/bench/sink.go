package main

import (
	"context"
	"fmt"
	"maps"
)

func init() {
	register(
		section{name: "sink-kafka", title: "The sink on Kafka", run: sinkRates(onKafka)},
		section{name: "sink-pulsar", title: "The sink on Pulsar", run: sinkRates(onPulsar)},
	)
}

// sinkRates has every contender drain the same backlogs. Each keeps one process for all of them.
func sinkRates(broker string) func(context.Context, *lab, *result) error {
	return func(ctx context.Context, l *lab, r *result) error {
		k, err := newSinkKeyspace(ctx, l)
		if err != nil {
			return err
		}
		bareTables, err := k.createTables(ctx, scattered, 1)
		if err != nil {
			return err
		}
		count := l.records * 3 / 5
		backlogs := []*backlog{{data: scattered, count: count}, {data: clustered, count: count}}
		sinks := rivalSinks(broker, k, backlogs)
		r.note("A backlog is %s records. The baseline has no payload to read, so both formats share its runs.", figure(float64(count)))

		for _, b := range backlogs {
			workload := func(format payloadFormat) string { return fmt.Sprintf("%s, %s, %s", broker, format, b.data.name) }
			var contenders []contender
			for _, s := range sinks {
				contenders = append(contenders, s.on(workload(s.format), b))
			}
			bare := func(ctx context.Context) (sample, error) { return bareTables.drainBare(ctx, b) }
			contenders = append(contenders, contender{name: bareDriver, workload: workload(asJSON), measure: bare,
				start: func(ctx context.Context) error { _, err := bare(ctx); return err }}) // which warms the server up
			l.compare(ctx, r, "", contenders...)

			if shared := r.find(workload(asJSON), bareDriver); shared != nil {
				twin := r.row(workload(asAvro), bareDriver)
				twin.Samples, twin.Failure = maps.Clone(shared.Samples), shared.Failure
			}
			sinkTargets(r, broker, workload(asJSON))
			sinkTargets(r, broker, workload(asAvro))
		}
		r.smallInMemory()
		return nil
	}
}

func sinkTargets(r *result, broker, workload string) {
	r.timesBetter(workload, rate, peerSink, 1.5)
	r.timesBetter(workload, cpuCost, peerSink, map[string]float64{onKafka: 3, onPulsar: 4}[broker])
	r.timesBetter(workload, rate, bareDriver, 0.85)
	if r.find(workload, hostedSink) != nil {
		r.Targets = append(r.Targets,
			target{Workload: workload, Of: hostedSink, Metric: rate, Against: peerSink, Limit: 1.3},
			target{Workload: workload, Of: hostedSink, Metric: cpuCost, Against: peerSink, Limit: 2.5})
	}
}

// rivalSinks warms a JVM up on three whole backlogs. Standalone cqlflow needs only its connections.
func rivalSinks(broker string, k *sinkKeyspace, backlogs []*backlog) (sinks []*warmSink) {
	add := func(name, notRun string, format payloadFormat, launch sinkLauncher, warmUp ...*backlog) {
		sinks = append(sinks, &warmSink{name: name, notRun: notRun, format: format, warmUp: warmUp,
			create: func(ctx context.Context) (*sinkJob, error) {
				return newSinkJob(ctx, k, scattered, broker, format, launch)
			}})
	}
	peer, notRun := peerLauncher(broker)
	jvmWarmUp := []*backlog{backlogs[0], backlogs[1], backlogs[0]}
	for _, format := range []payloadFormat{asJSON, asAvro} {
		add(ours, "", format, launchStandalone, &backlog{data: scattered, count: backlogs[0].count / 10})
		if broker == onPulsar && format == asJSON {
			add(hostedSink, "", format, launchHosted, jvmWarmUp...)
		}
		add(peerSink, notRun, format, peer, jvmWarmUp...)
	}
	return sinks
}

// A warmSink is started once, however many comparisons it is in, and lives until the section ends.
type warmSink struct {
	name, notRun string
	format       payloadFormat
	create       func(context.Context) (*sinkJob, error)
	warmUp       []*backlog

	job *sinkJob
	err error
}

// on makes it a contender that drains a backlog.
func (s *warmSink) on(workload string, b *backlog) contender {
	return contender{name: s.name, workload: workload, notRun: s.notRun, start: s.start,
		measure: func(ctx context.Context) (sample, error) { return s.job.drainAndEmpty(ctx, b) }}
}

func (s *warmSink) start(ctx context.Context) error {
	if s.job != nil || s.err != nil {
		return s.err
	}
	s.job, s.err = s.create(ctx)
	for i := 0; i < len(s.warmUp) && s.err == nil; i++ {
		var warming sample
		if warming, s.err = s.job.drainAndEmpty(ctx, s.warmUp[i]); s.err == nil {
			progress("warming %s up: %s", s.name, warming)
		}
	}
	return s.err
}
