package source

import (
	"fmt"
	"strings"
	"testing"

	"cqlflow/codec/commitlog"
	"cqlflow/codec/cql"
)

func TestTopicNames(t *testing.T) {
	const usual = "%PREFIX%.%KEYSPACE%.%TABLE%"
	for want, s := range map[string]Settings{
		"shop.Items":                     {TopicTemplate: usual},
		"my_app_.shop.Items":             {TopicTemplate: usual, TopicPrefix: "my/appé"},
		"Items":                          {TopicTemplate: "%TABLE%-%PREFIX%"},
		"cdc-Items":                      {TopicTemplate: "cdc-%PREFIX%_%TABLE%"},
		"store.goods":                    {TopicTemplate: usual, Rename: map[string]string{"shop": "store", "shop.Items": "goods"}},
		"a.b_c":                          {TopicTemplate: usual, Rename: map[string]string{"shop": "store", "shop.Items": "a.b c"}},
		"persistent://acme/shop/Items_1": {TopicTemplate: "persistent://acme/%KEYSPACE%/%TABLE%#1", Namespaces: true},
		strings.Repeat("p", 247) + ".s":  {TopicTemplate: usual, TopicPrefix: strings.Repeat("p", 247)},
	} {
		if got, err := newNamer(&s).discovered(&cql.Table{Keyspace: "shop", Name: "Items"}); got != want || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func TestCheck(t *testing.T) {
	tables := []*commitlog.Table{
		newTable("a_b.c", "id int PRIMARY KEY, secret text"),
		newTable("a.b_c", "id int PRIMARY KEY, n counter"),
	}
	section := func(topic string, c Capture) []Named {
		return []Named{{Topic: topic, Keyspace: "a_b", Table: "c", Key: "topic.t.a_b.c", Capture: c}}
	}
	for name, c := range map[string]struct {
		Settings
		want string
	}{
		"one topic by design":    {Settings{TopicTemplate: "all"}, "[]"},
		"renamed alike":          {Settings{TopicTemplate: "%TABLE%", Rename: map[string]string{"a.b_c": "c"}}, "[]"},
		"a section joins in":     {Settings{TopicTemplate: "%TABLE%", Named: section("b_c", Capture{})}, "[]"},
		"a column of one table":  {Settings{TopicTemplate: "all", Discovered: Capture{ExcludeColumns: []string{"secret"}}}, "[]"},
		"one topic by accident":  {Settings{TopicTemplate: "%KEYSPACE%_%TABLE%"}, "a_b.c and a.b_c would share the topic a_b_c"},
		"the DDL topic":          {Settings{TopicTemplate: "%TABLE%", DDLTopic: "c"}, "cdc.ddlTopic and a_b.c would share"},
		"the dead-letter topic":  {Settings{TopicTemplate: "%TABLE%", DeadLetterTopic: "c"}, "deadLetterTopic and a_b.c would share"},
		"counters":               {Settings{TopicTemplate: "all", Discovered: Capture{Content: "change"}}, "cdc.content a.b_c has counters"},
		"a column of no table":   {Settings{TopicTemplate: "all", Discovered: Capture{Columns: []string{"x"}}}, `cdc.columns no captured table has a column "x"`},
		"a section's projection": {Settings{Named: section("t", Capture{Columns: []string{"secrt"}})}, `topic.t.a_b.c.columns a_b.c has no column "secrt"; did you mean secret?`},
		"a section's filter":     {Settings{Named: section("t", Capture{Filter: "nope > 1"})}, `topic.t.a_b.c.filter a_b.c has no column "nope"`},
	} {
		if got := fmt.Sprint(Check(&c.Settings, tables)); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestJournalTopicsAreNeverCompacted(t *testing.T) {
	var s Settings
	s.Topics.Partitions, s.Topics.Config = 6, map[string]string{"cleanup.policy": "compact"}
	if spec := s.journalTopic("ddl"); spec.Partitions != 1 || spec.Config["cleanup.policy"] != "delete" || s.Topics.Config["cleanup.policy"] != "compact" {
		t.Errorf("got %+v from %+v", spec, s.Topics)
	}
}

func TestOnlyJSONFollowsARenamedKey(t *testing.T) {
	before := newTable("a.t", "p int, c int, v text, PRIMARY KEY (p, c)")
	after := newTable("a.t", "q int, d int, v text, PRIMARY KEY (q, d)")
	after.FirstKeyNames = []string{"p", "c"}
	for _, content := range []string{"row", "change"} {
		s := &stream{Capture: Capture{Format: "avro", Content: content}}
		old, _ := newPlan(&Settings{}, s, before)
		renamed, _ := newPlan(&Settings{}, s, after)
		if *renamed.avro != *old.avro {
			t.Errorf("%s: the schemas went from %v to %v", content, old.avro, renamed.avro)
		}
		if key, err := renamed.plain.AppendKey(nil, [][]byte{number(1), number(2)}); string(key) != `{"q":1,"d":2}` {
			t.Errorf("%s: the JSON key is %s, %v", content, key, err)
		}
	}
}

func TestADroppedColumnIsOnlyAWarning(t *testing.T) {
	dropped := commitlog.DroppedColumn{Column: items.Columns[textColumn]}
	tables := []*commitlog.Table{commitlog.NewTable(items.ID, newTable("a.t", "id int PRIMARY KEY").Table, []commitlog.DroppedColumn{dropped})}
	for name, warning := range map[string]bool{"v": true, "typo": false} {
		all := []Settings{{Discovered: Capture{Columns: []string{name}}}, {Discovered: Capture{ExcludeColumns: []string{name}}}}
		for _, c := range []Capture{{Columns: []string{name}}, {ExcludeColumns: []string{name}}, {Filter: name + " != 'x'"}, {Mapping: "value.x=" + name}} {
			all = append(all, Settings{Named: []Named{{Topic: "t", Keyspace: "a", Table: "t", Capture: c}}})
		}
		for _, s := range all {
			s.TopicTemplate = "all"
			if got := Check(&s, tables); len(got) != 1 || got[0].Warning != warning {
				t.Errorf("%+v: got %v", s, got)
			}
		}
	}
}
