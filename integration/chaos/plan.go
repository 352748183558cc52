package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// A part is a server or a process that a fault can strike.
type part string

const (
	onCassandra part = "Cassandra"
	onKafka     part = "Kafka"
	onPulsar    part = "Pulsar"
	kafkaSink   part = "kafka-sink"
	pulsarSink  part = "pulsar-sink"
	source      part = "source"
	mirror      part = "mirror"
)

var (
	brokers    = []part{onKafka, onPulsar}
	allServers = []part{onCassandra, onKafka, onPulsar}
	inputSinks = []part{kafkaSink, pulsarSink}
	allSinks   = []part{kafkaSink, pulsarSink, mirror}
	processes  = []part{kafkaSink, pulsarSink, source, mirror}
	brokerOf   = map[part]part{kafkaSink: onKafka, pulsarSink: onPulsar}
)

// The ways that a record gets its write time.
const (
	eventTimes   = "event"
	publishTimes = "publish" // on Kafka, the same as eventTimes
	clockTimes   = "clock"
)

// A plan is all that a seed decides about one run.
type plan struct {
	seed   uint64
	sinks  []part // of inputSinks
	output part   // the broker of the source and the mirror
	times  string
	read   string // cdc.read
	// merge sends changes through an events topic. avro is for Pulsar, and transactional for Kafka.
	merge, avro, transactional bool
	// rowsPerTick sets the load on each sink, and schemaEvery the pause between schema changes.
	rowsPerTick int
	schemaEvery time.Duration
	steps       []step
}

// A step is one fault. The next does not wait for the loop to recover from it.
type step struct {
	fault *fault
	on    part
	// gap comes before the fault, which lasts for hold once it is seen to have taken effect.
	gap, hold time.Duration
	// variant, from 0 to 5, picks among the fault's forms.
	variant int
	// crash is a process to kill and start again while the fault lasts, or none.
	crash part
}

func (s step) String() string {
	text := fmt.Sprintf("after %s, %s (%s, variant %d) for %s", s.gap, s.fault.name, s.on, s.variant, s.hold)
	if s.crash != "" {
		text += ", with a kill -9 of " + string(s.crash)
	}
	return text
}

func (p plan) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "seed %d: source on %s, %s times, read %s, merge %t, avro %t, transactional %t",
		p.seed, p.output, p.times, p.read, p.merge, p.avro, p.transactional)
	for _, s := range p.steps {
		fmt.Fprintf(&text, "\n  %s", s)
	}
	return text.String()
}

// allowsLateWrites says whether a write of one of the sinks can reach Cassandra too late to be mended, which may double
// a list: long after its retry, or when the sink has died or lost the partition.
func (p plan) allowsLateWrites(sinks []part) bool {
	return slices.ContainsFunc(p.steps, func(s step) bool {
		orphans := s.fault.strandsWrites && slices.Contains(sinks, s.crash)
		return s.on == onCassandra && (orphans || s.fault == delay) || s.fault == takeover && slices.Contains(sinks, s.on)
	})
}

// restarts take most of a run's time, so they go by turns, and three seeds of every seven have none.
var restarts = [7]step{
	{fault: killCassandra, on: onCassandra}, {}, {fault: killBroker, on: onKafka}, {},
	{fault: killBroker, on: onPulsar}, {}, {fault: moveNode, on: onCassandra},
}

const cheapStepsPerRun = 7

func newPlan(seed uint64) plan {
	rng := rand.New(rand.NewPCG(seed, 0))
	p := plan{
		seed: seed, sinks: inputSinks, output: brokers[seed%2], rowsPerTick: 8, schemaEvery: 3 * time.Second,
		times: pick(rng, eventTimes, eventTimes, publishTimes, clockTimes, clockTimes),
		read:  pick(rng, "early", "early", "durable", "immediate"),
		merge: rng.IntN(3) == 0,
	}
	if rng.IntN(2) == 0 {
		p.avro, p.transactional = p.output == onPulsar, p.output == onKafka
	}
	for _, i := range rng.Perm(len(cheapFaults))[:cheapStepsPerRun] {
		p.steps = append(p.steps, step{fault: cheapFaults[i], on: pick(rng, cheapFaults[i].parts...)})
	}
	if restart := restarts[seed%uint64(len(restarts))]; restart.fault != nil {
		p.steps = slices.Insert(p.steps, rng.IntN(len(p.steps)+1), restart)
	}
	between := func(least, most int) time.Duration {
		return time.Duration(least+rng.IntN(most-least)) * time.Millisecond
	}
	for i := range p.steps {
		s := &p.steps[i]
		s.gap, s.hold, s.variant = between(200, 1500), between(200, 3000), rng.IntN(6)
		if victim := pick(rng, processes...); rng.IntN(3) == 0 && victim != s.on {
			s.crash = victim
		}
	}
	return p
}

func pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }
