package integration

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"cqlflow/runtime/pulsar/delivery"
)

type exchangeStats struct {
	MsgOutCounter int
	Subscriptions map[string]pulsarCounts
}

func (r *exchangeRig) ask(what string, answer any) {
	r.Helper()
	_, body := r.pulsar.admin("GET", r.spec.Topic.Name+"/"+what, "")
	if len(body) > 0 {
		r.must(json.Unmarshal(body, answer))
	}
}

func (r *exchangeRig) stats() (stats exchangeStats) {
	r.Helper()
	r.ask("stats?getPreciseBacklog=true", &stats)
	return stats
}

func TestExchangeSetsPulsarsRetention(t *testing.T) {
	r := newExchangeRig(publishOnPulsar(t), 1)
	r.prepare()
	var policy struct{ RetentionTimeInMinutes, RetentionSizeInMB int }
	if r.ask("retention", &policy); policy.RetentionTimeInMinutes < 10 || policy.RetentionSizeInMB != -1 {
		t.Errorf("the topic's policy is %+v", policy)
	}
	r.emit(0, 1)
	if _, made := r.stats().Subscriptions[r.spec.Group]; !made {
		t.Error("the mergers' subscription was not made")
	}
	r.join()
	if got := r.stats().Subscriptions; len(got) != 1 {
		t.Errorf("beside a policy, the subscriptions are %v", got)
	}
}

func TestExchangeKeepsItsWindowWithoutPulsarsAdminAPI(t *testing.T) {
	r := newExchangeRig(publishOnPulsar(t), 1)
	forbidding := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	t.Cleanup(forbidding.Close)
	r.sets, r.spec.Retention = append(r.sets, "pulsar.adminUrl="+forbidding.URL), 2*time.Second
	r.prepare()
	x := r.join()
	for n := range 3 { // an entry each
		r.emit(n, n+1)
	}
	exchangeAck(x, r.receive(x, 3))
	time.Sleep(r.spec.Retention + 10*time.Millisecond)
	r.emit(3, 4)
	exchangeAck(x, r.receive(x, 1))
	r.until("only the record inside the window is held", func() bool {
		held := r.stats().Subscriptions
		return held[r.spec.Group].MsgBacklog == 0 && held[delivery.TrailName(r.spec.Group)].MsgBacklog == 1
	})
}

func TestExchangeRereadsOnlyTheEndOfAPulsarTopic(t *testing.T) {
	r := newExchangeRig(publishOnPulsar(t), 1)
	r.prepare()
	r.emit(0, 1000)
	time.Sleep(2500 * time.Millisecond) // a broker goes back by whole seconds
	since := time.Now().Add(delivery.ClockSlack)
	r.emit(1000, 1001)
	x := r.join()
	last := r.receive(x, 1001)[1000]
	last.PublishTime = since.UnixMilli()
	before := r.stats().MsgOutCounter
	r.earlier(x, &last, since)
	if sent := r.stats().MsgOutCounter - before; sent > 1 {
		t.Errorf("the broker sent %d records again, want at most the last", sent)
	}
	r.earlier(x, &last, time.Time{})
	r.until("the broker has counted a whole reading", func() bool { return r.stats().MsgOutCounter-before > 1000 })
}
