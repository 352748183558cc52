package ops

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"cqlflow/runtime/config"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile("../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAlertsDashboardAndManualMatchTheMetrics(t *testing.T) {
	exported := request(monitorOf(t, everything("")...), "GET", "/metrics").Body.String()
	alerts, manual := read(t, "deploy/prometheus/alerts.yaml"), read(t, "docs/operations.md")
	for _, name := range regexp.MustCompile(`cqlflow_[a-z]\w+`).FindAllString(alerts+read(t, "deploy/grafana/dashboard.json"), -1) {
		if !strings.Contains(exported, "\n"+name+"{") {
			t.Errorf("%s is used, and not exported", name)
		}
	}
	for _, m := range regexp.MustCompile(`# TYPE (cqlflow_\w+)|alert: (\w+)`).FindAllStringSubmatch(exported+alerts, -1) {
		if !strings.Contains(manual, "`"+m[1]+m[2]+"`") {
			t.Errorf("the manual lacks %s", m[1]+m[2])
		}
	}
	for _, name := range regexp.MustCompile(`cqlflow_[a-z]\w+`).FindAllString(manual, -1) {
		if !strings.Contains(exported, "# TYPE "+name+" ") {
			t.Errorf("the manual has %s, which is not exported", name)
		}
	}
}

func TestTheManualsNotifySectionLoads(t *testing.T) {
	section := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(read(t, "docs/operations.md"))[1]
	cfg, problems := config.Parse("f.yaml", []byte(section+"topic.t.ks.tb.mapping: auto"),
		config.Options{Environ: []string{"WEBHOOK_URL=https://example.com/hook", "SMTP_PASSWORD=pw"}})
	if len(problems) > 0 || cfg.Ops.Webhook == "" || cfg.Ops.SMTP.Password != "pw" {
		t.Errorf("got %v", problems)
	}
}
