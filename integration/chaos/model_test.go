package chaos

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestASeedRepeatsItsSchedule(t *testing.T) {
	all := func(seed uint64) (plan, []record, []schemaChange) {
		_, records := generate(seed, 200)
		rng, changes := rand.New(rand.NewPCG(seed, 1)), []schemaChange{{}}
		for i := range 20 {
			changes = append(changes, nextChange(rng, changes[i].after, i))
		}
		return newPlan(seed), records, changes
	}
	p, records, changes := all(7)
	for seed, same := range map[uint64]bool{7: true, 8: false} {
		p2, records2, changes2 := all(seed)
		if slices.Equal(p.steps, p2.steps) != same || (p.String() == p2.String()) != same ||
			reflect.DeepEqual(records, records2) != same || reflect.DeepEqual(changes, changes2) != same {
			t.Errorf("seeds 7 and %d: want the same schedule, records and changes: %t\n%s\n%s", seed, same, p, p2)
		}
	}
}

func TestAnyFullCampaignDrawsEveryFault(t *testing.T) {
	for first := uint64(1); first < 1_000_000; first += 9973 {
		drawn := map[*fault]bool{}
		for seed := range uint64(fullCampaign) {
			for _, s := range newPlan(first + seed).steps {
				if drawn[s.fault] = true; !slices.Contains(s.fault.parts, s.on) {
					t.Fatalf("seed %d: %s", first+seed, s)
				}
			}
		}
		if len(drawn) != len(repertoire()) {
			t.Errorf("seeds from %d draw %d of %d faults", first, len(drawn), len(repertoire()))
		}
	}
}

func generate(seed uint64, bursts int) (*model, []record) {
	w := newWorkload("w", seed, 2)
	var records []record
	for range bursts {
		records = append(records, w.burst(shape{added: []string{"added1"}})...)
	}
	return w.model, records
}

// apply does to a table what a sink should, from the records' bytes.
func apply(t *testing.T, want *model, records []record) (rows, journal table) {
	rows, journal = table{}, table{}
	for _, r := range records {
		if _, bad := want.bad[r.id]; bad {
			continue
		}
		stored, err := decodeRow(string(r.key))
		check(t, err)
		key := keyOf(stored, rowsKey...)
		if r.value == nil {
			delete(rows, key)
			continue
		}
		values, err := decodeRow(string(r.value))
		check(t, err)
		maps.Copy(stored, rows[key])
		maps.Copy(stored, values)
		rows[key] = stored
		journal[keyOf(stored, journalKey...)] = row{"owner": stored["owner"], "id": stored["id"], "step": stored["step"], "n": stored["n"]}
	}
	return rows, journal
}

func TestComparisonCatchesWhatIsPlanted(t *testing.T) {
	want, records := generate(1, 150)
	compare := func(records []record) string {
		rows, journal := apply(t, want, records)
		wrongRows, _ := differences(want.rows, rows, nil)
		wrongJournal, _ := differences(want.journal, journal, nil)
		return strings.Join(slices.Concat(wrongRows, wrongJournal), "\n")
	}
	if wrong := compare(slices.Concat(records, records[len(records)/2:])); wrong != "" {
		t.Fatalf("all the records, and a replay of their end:\n%s", wrong)
	}
	last := map[string]int{} // by key
	for i, r := range records {
		if _, bad := want.bad[r.id]; bad {
			continue
		}
		last[string(r.key)] = i
		if compare(slices.Delete(slices.Clone(records), i, i+1)) == "" {
			t.Errorf("the loss of %s %s went unseen", r.key, r.value)
		}
	}
	stale, resurrected := 0, 0
	for i, r := range records {
		end, ok := last[string(r.key)]
		if _, bad := want.bad[r.id]; bad || !ok || end == i {
			continue
		}
		switch wrong := compare(append(slices.Clone(records), r)); {
		case r.value == nil && strings.HasPrefix(wrong, "missing: "):
		case records[end].value == nil && strings.HasPrefix(wrong, "extra: "):
			resurrected++
		case strings.HasPrefix(wrong, "holds "):
			stale++
		default:
			t.Errorf("%s %s came last, and the differences are %q", r.key, r.value, wrong)
		}
	}
	if stale == 0 || resurrected == 0 || len(want.bad) == 0 {
		t.Errorf("%d stale values, %d resurrected rows, %d bad records", stale, resurrected, len(want.bad))
	}
}

func TestOnlyARepeatedListIsSetApart(t *testing.T) {
	want := table{"k": {"n": 1, "items": []int{2, 1}, "gone": 5}}
	for text, counts := range map[string][2]int{
		`{"n": 1, "items": [2, 1], "tags": null}`: {0, 0},
		`{"n": 1, "items": [2, 1, 2, 1]}`:         {0, 1},
		`{"n": 1, "items": [1, 2]}`:               {1, 0},
		`{"n": 1, "items": [2, 1, 4, 3]}`:         {1, 0},
		`{"n": 2, "items": [2, 1, 2, 1]}`:         {1, 0},
	} {
		got, err := decodeRow(text)
		check(t, err)
		if wrong, doubled := differences(want, table{"k": got}, []string{"gone"}); [2]int{len(wrong), len(doubled)} != counts {
			t.Errorf("%s: wrong %q, doubled %q", text, wrong, doubled)
		}
	}
}

func TestDeadLettersMustBeTheBadRecords(t *testing.T) {
	bad := record{"a", []byte("key"), []byte("value")}
	for want, letters := range map[string][]record{
		"":                        {bad, bad},
		"missing: a key value":    nil,
		"altered: a key other":    {{"a", bad.key, []byte("other")}},
		"not a bad record: b k v": {bad, {"b", []byte("k"), []byte("v")}},
	} {
		if got := strings.Join(wrongLetters(map[string]record{"a": bad}, letters), "\n"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSoakTellsALeakFromAWarmUp(t *testing.T) {
	for _, g := range gauges {
		var leak, warmUp []float64
		for i := range 90 {
			leak, warmUp = append(leak, 40+float64(i)/5), append(warmUp, float64(10+min(i, 30)+i%2))
		}
		warmUp[80] = 500
		if medians, flat := g.trend(leak); flat {
			t.Errorf("%s: a leak passed: %v", g.title, medians)
		}
		if medians, flat := g.trend(warmUp); !flat {
			t.Errorf("%s: a warm-up and a spike failed: %v", g.title, medians)
		}
	}
}

func TestLiveHeapShowsALeakUnderASteadyGoal(t *testing.T) {
	for percent, want := range map[string]float64{"300": 12, "100": 24} {
		got, err := liveHeap("#\ngo_gc_gogc_percent " + percent + "\ngo_memstats_next_gc_bytes 5.0331648e+07\n")
		if got != want || err != nil {
			t.Errorf("a goal of 48 MiB at %s%% gave %v, %v; want %v", percent, got, err, want)
		}
	}
}
