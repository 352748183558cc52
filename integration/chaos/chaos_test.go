package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the seed of a campaign's first run; 0 picks one")
	runs      = flag.Int("runs", 0, "how many runs a campaign has, with consecutive seeds")
)

// fullCampaign is a number of runs in which every fault must be seen to take effect.
const fullCampaign = 30

func TestCampaign(t *testing.T) {
	if *runs == 0 {
		t.Skip("needs -runs")
	}
	first := *firstSeed
	if first == 0 {
		first = 1 + rand.Uint64N(1_000_000)
	}
	t.Logf("seeds %d to %d", first, first+uint64(*runs)-1)
	s, sum, failed := newStage(t, 1), newTotals(), []uint64{}
	for seed := first; seed < first+uint64(*runs); seed++ {
		if !t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			p := newPlan(seed)
			t.Log(p)
			l := newLoop(t, s, s.nodes[0], p)
			defer func() { l.report("exits", l.exits) }()
			for _, step := range p.steps {
				if !l.inflict(step, sum) {
					t.Log("not seen to take effect:", step)
				}
			}
			l.judge(sum)
		}) {
			failed = append(failed, seed)
		}
	}
	t.Logf("seeds %d to %d, of which %d failed %v\n%s", first, first+uint64(*runs)-1, len(failed), failed, sum)
	for _, f := range repertoire() {
		if *runs >= fullCampaign && len(sum.seen[f]) == 0 {
			t.Errorf("%s never took effect", f.name)
		}
	}
}

// The short schedule has only faults that are quick, and that need no tool or privilege. In its first run no write
// can be late, so a doubled list fails it.
func TestShortSchedule(t *testing.T) {
	s, sum := newStage(t, 1), newTotals()
	for _, p := range []plan{
		{seed: 1, output: onKafka, times: eventTimes, steps: []step{
			{fault: killProcess, on: pulsarSink}, {fault: writeTimeout, on: kafkaSink}, {fault: cut, on: onKafka},
			{fault: tornState, on: source, variant: 2},
		}},
		{seed: 2, output: onPulsar, times: clockTimes, avro: true, steps: []step{
			{fault: rebalance, on: kafkaSink}, {fault: blackHole, on: onPulsar}, {fault: fullCDC, on: source},
			{fault: delay, on: onCassandra, crash: mirror}, {fault: pauseNode, on: onCassandra},
		}},
	} {
		t.Run(string(p.output), func(t *testing.T) {
			p.sinks, p.read, p.rowsPerTick, p.schemaEvery = inputSinks, "early", 3, 3*time.Second
			l := newLoop(t, s, s.nodes[0], p)
			for _, step := range p.steps {
				step.gap, step.hold = 2*tick, 4*tick
				if !l.await(patience, func() bool { return l.inflict(step, sum) }) {
					t.Fatalf("never took effect: %s\n%s", step, l.describe())
				}
			}
			l.judge(sum)
			for _, exit := range l.exits { // which a starved machine can cause, so only a campaign fails for one
				t.Log(exit)
			}
		})
	}
	t.Log(sum)
}
