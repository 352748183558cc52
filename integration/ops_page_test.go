//go:build ops

// These tests need Chromium and promtool. Run them with `make test-ops`.

package integration

import (
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cqlflow/integration/servers"
)

var (
	statusPicture = flag.String("status-png", "", "save the README's picture of the status page here")
	screenshots   = flag.String("screenshots", "", "save a picture of each look of the status page in this directory")
)

const markup = `<script>alert(1)</script><img src=x onerror=alert(2)>`

// startShop runs a sink, and a source that follows its table and is slowly backfilling another.
func startShop(t *testing.T) (shop served, sink *job, topic string, database *servers.Proxy) {
	node := servers.SharedCassandra(t)
	sink, source := newJob(t, onKafka, node), newSourceJob(t, onPulsar, node)
	if *statusPicture != "" {
		sink.name = "market"
		sink.exec("CREATE KEYSPACE $ks WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
	}
	source.name = sink.name
	sink.wrapper["name"], source.wrapper["name"] = sink.name+"-in", sink.name+"-changes"
	sink.exec("CREATE TABLE $ks.orders (id int PRIMARY KEY, qty int) WITH cdc = true", "CREATE TABLE $ks.customers (id int PRIMARY KEY)")
	var inserts strings.Builder
	for id := range 1000 {
		fmt.Fprintf(&inserts, "INSERT INTO $ks.customers (id) VALUES (%d); ", id)
		if id%10 == 9 {
			sink.exec("BEGIN UNLOGGED BATCH " + inserts.String() + "APPLY BATCH")
			inserts.Reset()
		}
	}
	sink.exec("ALTER TABLE $ks.customers WITH cdc = true")

	topic = sink.topic("orders", 0)
	sink.section(topic, "orders", "id=key, qty=value.qty")
	sink.withDeadLetters()
	database = behindProxy(t, sink)
	sink.set("queryExecutionTimeout", 30)
	source.set("cdc.directory", mirrorDirectory(t, node.CDCDirectory())).set("cdc.failoverPolicy", "NONE").set("cdc.read", "immediate")
	source.set("cdc.topicPrefix", source.name).set("cdc.dedup", "merge").set("cdc.backfillRate", 10)
	for _, name := range []string{
		source.capture("order-changes", "orders", "change"), source.capture("customers", "customers", "row", "backfill", true), source.name + ".ddl",
	} {
		source.createTopic(t, name, 0, "search")
	}
	shop = runServed(t, sink.file(), source.file(), "--set", "notify.webhook=http://127.0.0.1:1/"+canary)
	shop.awaitReadiness("200 ok")
	return shop, sink, topic, database
}

func TestOpsPage(t *testing.T) {
	shop, sink, topic, database := startShop(t)
	b := startBrowser(t)
	b.emulate(1000, "light")
	b.call("Page.navigate", params{"url": "http://" + shop.address + "/"}, nil)
	b.awaitText(".pill", "Running,Running")
	b.awaitText(".route", topic)
	b.awaitText(".route", sink.name+".orders")
	b.awaitText(".cdc-raw", " of ")
	b.awaitText(".readers", "1 of 1")
	b.awaitText(".backfill", sink.name+".customers")
	if *statusPicture != "" {
		for step := range 600 {
			sink.send(topic, numbered(int(90+40*math.Sin(float64(step)/45)), fmt.Sprintf(`{"qty": %d}`, step))...)
			if step == 400 {
				sink.send(topic, msg("7", `{"qty": 3000000000}`))
			}
			time.Sleep(100 * time.Millisecond)
		}
		b.screenshot(*statusPicture)
	}

	sink.send(topic, append(numbered(200, `{"qty": 1}`), msg("1", `{"qty": "`+markup+`"}`))...)
	b.awaitText(".error", "<script>alert(1)</script>")
	b.awaitText(".route", " failed")
	eventually(t, "the plot of the rate to rise", func() bool {
		return b.eval(`[...document.querySelector(".rate polyline")?.points ?? []].some(p => p.y < 100)`) == "true"
	})
	if made := b.eval(`document.querySelectorAll("body script, main img").length`); made != "0" {
		t.Errorf("a message made %s elements", made)
	}
	lint := exec.Command("promtool", "check", "metrics")
	lint.Stdin = strings.NewReader(strings.TrimPrefix(shop.get("/metrics"), "200 "))
	startCommand(t, lint).wait(0)

	database.Refuse()
	sink.send(topic, msg("1", `{"qty": 2}`))
	b.awaitText(".pill", "Stuck,Running")
	b.awaitText(".banner", "Cassandra")
	shop.awaitAbove(3, "lag_seconds")
	wantEveryLook(t, b)
	if strings.Contains(b.eval("document.documentElement.outerHTML"), canary) {
		t.Error("the page shows a secret")
	}
	for _, address := range b.requested {
		if !strings.HasPrefix(address, "http://"+shop.address+"/") {
			t.Errorf("the page asked for %s", address)
		}
	}
	database.Pass()
	b.awaitText(".pill", "Running,Running")

	shop.stop()
	eventually(t, "the page to say that the process has gone", func() bool { return b.eval(`document.getElementById("lost").checkVisibility()`) == "true" })
}

func wantEveryLook(t *testing.T, b *browser) {
	for _, look := range []struct {
		name, scheme string
		width        int
	}{{"light", "light", 1200}, {"dark", "dark", 1200}, {"phone", "light", 360}} {
		b.emulate(look.width, look.scheme)
		if width := b.eval("document.documentElement.scrollWidth"); width != fmt.Sprint(look.width) {
			t.Errorf("%s: the page is %s wide in a window of %d", look.name, width, look.width)
		}
		if dark := b.eval(`getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128`); dark != fmt.Sprint(look.scheme == "dark") {
			t.Errorf("%s: dark is %s", look.name, dark)
		}
		if *screenshots != "" {
			b.screenshot(filepath.Join(*screenshots, look.name+".png"))
		}
	}
}

func TestOpsDashboardQueriesParse(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	check(t, json.Unmarshal(fileContent(t, "../deploy/grafana/dashboard.json"), &dashboard))
	var rules []params
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rules = append(rules, params{"record": fmt.Sprint("query", len(rules)), "expr": strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")})
		}
	}
	file, err := json.Marshal(params{"groups": []params{{"name": "dashboard", "rules": rules}}})
	check(t, err)
	output := startCommand(t, exec.Command("promtool", "check", "rules", saveFile(t, "rules.yaml", file))).wait(0)
	wantAll(t, output, fmt.Sprint(max(len(rules), 1), " rules found"))
}
