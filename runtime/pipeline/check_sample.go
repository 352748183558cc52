package pipeline

import (
	"context"
	"errors"
	"strings"
	"time"

	"cqlflow/functions"
	"cqlflow/runtime/check"
)

var errEnough = errors.New("enough messages")

// sample runs the oldest messages of each topic through the mapping, in no group or subscription.
func (in *inspection) sample(ctx context.Context, topics []string) {
	var shown strings.Builder
	trial := &Trial{Catalog: in.Catalog, Out: &shown}
	for _, topic := range topics {
		outlines := in.outlines(ctx, in.shortName(topic))
		fit := len(outlines) > 0 && in.broker != nil && in.decodes
		for _, o := range outlines {
			fit = fit && len(o.Statements) > 0
		}
		if fit {
			in.sampleTopic(ctx, topic, trial)
		} else {
			in.note(check.Warning, "", "the topic %q is not sampled until the other problems are mended", topic)
		}
	}
	in.report.Samples = &check.Samples{Passed: trial.Passed, Failed: trial.Failed, Lines: []string{}}
	for line := range strings.Lines(shown.String()) {
		in.report.Samples.Lines = append(in.report.Samples.Lines, strings.TrimSuffix(line, "\n"))
	}
}

func (in *inspection) sampleTopic(ctx context.Context, topic string, trial *Trial) {
	ctx, cancel := context.WithTimeout(ctx, in.Timeout)
	defer cancel()
	name := in.shortName(topic)
	key, outlines := in.firstSet("topic."+name, "route"), in.outlines(ctx, name)
	count, failedBefore, advice := 0, trial.Failed, map[string]string{}
	visit := func(r *functions.Record) error {
		previews, err := trial.Catalog.Preview(ctx, r)
		for i, p := range previews {
			if p.Err == nil && p.Row.HasOwnTime && strings.Contains(outlines[i].Mapping, "__timestamp") {
				if wrong := check.WrongTimeUnit(p.Row.OwnTime, outlines[i].TimestampUnit, time.Now()); wrong != "" {
					advice[outlines[i].Key] = wrong
				}
			}
		}
		if err == nil {
			err = trial.Show(ctx, r.Position(), r)
		}
		if count++; err == nil && count == in.Sample {
			return errEnough
		}
		return err
	}
	replay, err := in.broker.NewReplay(topic)
	if err == nil {
		err = replay.Advance(ctx, visit)
	}
	for key, wrong := range advice {
		in.note(check.Warning, in.firstSet(key+".timestampTimeUnit", key+".mapping"), "%s", wrong)
	}
	if failed := trial.Failed - failedBefore; failed > 0 {
		in.note(check.Failure, key, "%d of the %d messages sampled from %q cannot be written; the samples say why", failed, count, topic)
	}
	switch {
	case errors.Is(err, errEnough):
	case ctx.Err() != nil:
		in.note(check.Failure, key, "only %d messages of %q could be sampled within %s (--timeout)", count, topic, in.Timeout)
	case err != nil:
		in.note(check.Failure, key, "cannot sample %q: %v", topic, err)
	case count == 0:
		in.note(check.Warning, key, "the topic %q holds no messages to sample", topic)
	}
}
