package chaos

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"text/tabwriter"
	"time"
)

var soak = flag.Duration("soak", 0, "how long a soak lasts")

// Each broker has a whole loop, and so a node, as one cdc_raw serves one source.
func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip("needs -soak")
	}
	s := newStage(t, len(inputSinks))
	var loops []*loop
	for i, sink := range inputSinks {
		loops = append(loops, newLoop(t, s, s.nodes[i], plan{
			seed: uint64(i), sinks: []part{sink}, output: brokerOf[sink], times: eventTimes, read: "early",
			rowsPerTick: 10, schemaEvery: 30 * time.Second,
		}))
	}
	type series struct {
		*process
		*gauge
	}
	const sampleCount = 180
	samples := map[series][]float64{}
	ticker := time.NewTicker(*soak / sampleCount)
	defer ticker.Stop()
	for range sampleCount {
		<-ticker.C
		for _, l := range loops {
			for _, p := range l.processes {
				page, err := p.get(t.Context(), "/metrics")
				check(t, err)
				for _, g := range gauges {
					value, err := g.read(string(page))
					check(t, err)
					samples[series{p, g}] = append(samples[series{p, g}], value)
				}
			}
		}
	}

	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, l := range loops {
		l.load.stop()
		for _, name := range []part{l.plan.sinks[0], source, mirror} {
			fmt.Fprintf(columns, "%s\t%s", l.plan.output, name)
			for _, g := range gauges {
				medians, flat := g.trend(samples[series{l.processes[name], g}])
				fmt.Fprintf(columns, "\t%s %.0f", g.title, medians)
				if !flat {
					t.Errorf("%s on %s: %s grew: %.1f", name, l.plan.output, g.title, medians)
				}
			}
			fmt.Fprintln(columns)
		}
	}
	check(t, columns.Flush())
	t.Logf("the medians of each third of %s:\n%s", *soak, &text)
	sum := newTotals()
	for _, l := range loops {
		l.judge(sum)
		l.report("exits", l.exits)
	}
	t.Log(sum)
}
