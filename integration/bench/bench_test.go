package main

import (
	"context"
	"encoding/xml"
	"errors"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

func filled(r *result, workload, contender string, m metric, values ...float64) *row {
	row := r.row(workload, contender)
	for _, value := range values {
		row.add(sample{m: value})
	}
	return row
}

func TestMedianAndSpread(t *testing.T) {
	for _, c := range []struct {
		values         []float64
		median, spread float64
	}{
		{[]float64{7}, 7, 0},
		{[]float64{130, 90, 100}, 100, 0.2},
		{[]float64{40, 10, 30, 20}, 25, 0.6},
		{[]float64{0, 0, 1}, 0, 0},
		{[]float64{math.Inf(1), 5, math.NaN()}, 5, 0},
	} {
		row := filled(new(result), "w", ours, rate, c.values...)
		if median, ok := row.summary(rate); !ok || median != c.median || row.spread(rate) != c.spread {
			t.Errorf("%v: median %v and spread %v, want %v and %v", c.values, median, row.spread(rate), c.median, c.spread)
		}
	}
}

func TestMemoryIsJudgedByItsHighestPeak(t *testing.T) {
	r := new(result)
	filled(r, "w", ours, memory, 98, 99, 101)
	r.smallInMemory()
	if value, verdict := r.judge(r.Targets[0]); value != 101 || verdict != missed {
		t.Errorf("%v MB: %s", value, verdict)
	}
}

func TestVerdicts(t *testing.T) {
	r := new(result)
	filled(r, "w", ours, rate, 300, 100, 900)
	filled(r, "w", ours, cpuCost, 2)
	filled(r, "w", ours, memory, 80)
	filled(r, "w", "hosted", rate, 100)
	filled(r, "w", "peer", rate, 200)
	filled(r, "w", "peer", cpuCost, 5)
	filled(r, "w", "lossy", rate, 1).Failure = "rows are missing"
	filled(r, "tenfold", ours, memory, 100)
	for _, c := range []struct {
		target  target
		value   float64
		verdict string
	}{
		{target{Workload: "w", Metric: rate, Against: "peer", Limit: 1.5}, 1.5, met},
		{target{Workload: "w", Metric: rate, Against: "peer", Limit: 1.51}, 1.5, missed},
		{target{Workload: "w", Metric: cpuCost, Against: "peer", Limit: 2}, 2.5, met},
		{target{Workload: "w", Metric: cpuCost, Against: "peer", Limit: 3}, 2.5, missed},
		{target{Workload: "w", Of: "hosted", Metric: rate, Against: "peer", Limit: 1.3}, 0.5, missed},
		{target{Workload: "w", Metric: memory, Limit: 80}, 80, met},
		{target{Workload: "w", Metric: memory, Limit: 79}, 80, missed},
		{target{Workload: "tenfold", Metric: memory, AgainstWorkload: "w", Limit: 0.9}, 0.8, missed},
		{target{Workload: "w", Metric: rate, Against: "lossy", Limit: 1}, 0, unmeasured},
		{target{Workload: "w", Metric: rate, Against: "absent", Limit: 1}, 0, unmeasured},
		{target{Workload: "w", Metric: p99, Limit: 20}, 0, unmeasured},
	} {
		if value, verdict := r.judge(c.target); value != c.value || verdict != c.verdict {
			t.Errorf("%+v: %v, %s; want %v, %s", c.target, value, verdict, c.value, c.verdict)
		}
	}
}

func TestSamples(t *testing.T) {
	var all []time.Duration
	for i := 200; i > 0; i-- {
		all = append(all, time.Duration(i)*time.Millisecond)
	}
	if s := delays(all); s[p50] != 100 || s[p99] != 198 {
		t.Errorf("the delays of 1 to 200 ms: %s", s)
	}
	if s := throughput(50_000, 2*time.Second, 600*time.Millisecond, 90); s[rate] != 25_000 || s[cpuCost] != 1.2 {
		t.Errorf("50,000 records in 2 s, for 0.6 s of CPU: %s", s)
	}
	stat, ok := parseStat([]byte("41 (a) b (c) S 7 41 41 0 -1 4194560 9 0 0 0 100 20 3 4 20 0 1 0"))
	if want := (procStat{pid: 41, parent: 7, cpu: 1270 * time.Millisecond}); !ok || stat != want {
		t.Errorf("got %+v, want %+v", stat, want)
	}
}

func TestContendersTakeTurnsAndFailAlone(t *testing.T) {
	var calls []string
	entry := func(name string, failsOn int) contender {
		runs := 0
		return contender{name: name, stop: func() { calls = append(calls, "-"+name) }, measure: func(context.Context) (sample, error) {
			calls = append(calls, name)
			if runs++; runs == failsOn {
				return nil, errors.New("rows are missing")
			}
			return sample{rate: 100}, nil
		}}
	}
	l, r := &lab{options: options{repeats: 3, contenders: regexp.MustCompile("")}}, new(result)
	l.compare(t.Context(), r, "w", entry(ours, 0), entry("b", 2), entry("c", 0), contender{name: "d", notRun: "no jar"})
	if got, want := strings.Join(calls, " "), "cqlflow b c b -b c cqlflow c cqlflow -c -cqlflow"; got != want {
		t.Errorf("the order was %q, want %q", got, want)
	}
	for _, want := range []string{"**failed:** rows are missing", "1.00x the rate", "not run: no jar"} {
		if !strings.Contains(r.markdown(), want) || !r.failed() {
			t.Errorf("want a failure, and %q in\n%s", want, r.markdown())
		}
	}
}

func TestARerunReplacesOnlyItsOwnSection(t *testing.T) {
	dir := t.TempDir()
	for _, run := range []struct {
		section string
		rate    float64
	}{{"sink-kafka", 111}, {"sink-pulsar", 222}, {"sink-kafka", 333}} {
		r := &result{Name: run.section}
		filled(r, "a<b", ours, rate, run.rate)
		filled(r, "a<b", peerSink, rate, 50)
		if err := save(dir, r); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"results.md", "performance.svg"} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		got := regexp.MustCompile(`[ >](111|222|333)[ <]`).FindAllStringSubmatch(string(text), -1)
		if err != nil || len(got) != 2 || got[0][1] != "333" || got[1][1] != "222" {
			t.Errorf("%s has the rates %q (%v), want 333 and 222", name, got, err)
		}
		if err := xml.Unmarshal(text, new(struct{})); name == "performance.svg" && err != nil {
			t.Error(err)
		}
	}
}

func TestTheDigestNoticesAnyDifferenceButOrder(t *testing.T) {
	digest := func(rows ...[]any) (d rowDigest) {
		for _, values := range rows {
			d.add(cqlCells(values))
		}
		return d
	}
	a, b := scattered.values(1), scattered.values(2)
	doubled := append(slices.Clone(b[:len(b)-1]), slices.Repeat(b[len(b)-1].([]string), 2))
	swappedA, swappedB := slices.Clone(a), slices.Clone(b)
	swappedA[3], swappedB[3] = b[3], a[3]
	want := (&backlog{data: scattered, first: 1, count: 2}).digest()
	if digest(b, a) != want {
		t.Error("the order of rows matters")
	}
	for name, got := range map[string]rowDigest{
		"a lost row": digest(a), "a repeated row": digest(a, a), "a doubled list": digest(a, doubled), "swapped cells": digest(swappedA, swappedB),
	} {
		if got == want {
			t.Errorf("%s goes unnoticed", name)
		}
	}
}
