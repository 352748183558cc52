package source

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"cqlflow/codec/cql"
	"cqlflow/functions"
)

const (
	maxTopicLength = 249
	separators     = "._-"
)

var illegalInTopic = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// published returns the names that a table goes by in topics and messages.
func (s *Settings) published(t *cql.Table) (keyspace, table string) {
	keyspace = cmp.Or(s.Rename[t.Keyspace], t.Keyspace)
	renamed := s.Rename[t.Keyspace+"."+t.Name]
	if space, name, whole := strings.Cut(renamed, "."); whole {
		return space, name
	}
	return keyspace, cmp.Or(renamed, t.Name)
}

func (s *Settings) publishedName(t *cql.Table) string {
	keyspace, table := s.published(t)
	return keyspace + "." + table
}

// A namer gives tables their topics, and notices when two get the same one by accident.
type namer struct {
	*Settings
	claims map[string]claim // by topic
}

// A claim is a use of a topic. Uses with the same purpose share it by design.
type claim struct{ purpose, owner string }

func newNamer(s *Settings) *namer {
	n := &namer{Settings: s, claims: map[string]claim{}}
	if s.DeadLetterTopic != "" {
		n.claims[s.DeadLetterTopic] = claim{"dead letters", "deadLetterTopic"}
	}
	return n
}

func (n *namer) expand(template string, t *cql.Table) string {
	if n.TopicPrefix == "" {
		template = withoutPrefix(template)
	}
	template = strings.ReplaceAll(template, "%PREFIX%", n.TopicPrefix)
	var namespace string
	if n.Namespaces {
		end := strings.LastIndexByte(template, '/') + 1
		namespace, template = template[:end], template[end:]
	}
	keyspace, table := n.published(t)
	names := strings.NewReplacer("%KEYSPACE%", keyspace, "%TABLE%", table)
	return names.Replace(namespace) + LegalTopic(names.Replace(template))
}

// LegalTopic makes a name one that both brokers take.
func LegalTopic(name string) string {
	name = illegalInTopic.ReplaceAllString(name, "_")
	return name[:min(len(name), maxTopicLength)]
}

// withoutPrefix takes %PREFIX% out of a template, with the separator after it or else before it.
func withoutPrefix(template string) string {
	before, after, found := strings.Cut(template, "%PREFIX%")
	switch {
	case !found:
		return template
	case after != "" && strings.Contains(separators, after[:1]):
		after = after[1:]
	case before != "" && strings.Contains(separators, before[len(before)-1:]):
		before = before[:len(before)-1]
	}
	return before + withoutPrefix(after)
}

// discovered names the topic of a table that has no section. Tables share one by design if the
// template leaves out what tells them apart, or if they are renamed alike.
func (n *namer) discovered(t *cql.Table) (string, error) {
	keyspace, table := n.published(t)
	purpose := strings.NewReplacer("%KEYSPACE%", "\x00"+keyspace+"\x00", "%TABLE%", "\x00"+table+"\x00").Replace(n.TopicTemplate)
	topic := n.expand(n.TopicTemplate, t)
	return topic, n.claim(topic, claim{"template " + purpose, t.String()})
}

// named checks the topic of a section, which may be any table's too.
func (n *namer) named(topic string, t *cql.Table) error {
	return n.claim(topic, claim{"section", t.String()})
}

func (n *namer) ddl(t *cql.Table) (string, error) {
	topic := n.expand(n.DDLTopic, t)
	return topic, n.claim(topic, claim{"schema", "cdc.ddlTopic"})
}

func (c claim) forTable() bool {
	return c.purpose == "section" || strings.HasPrefix(c.purpose, "template ")
}

func (n *namer) claim(topic string, c claim) error {
	first, taken := n.claims[topic]
	switch {
	case !taken || first.purpose == "section" && c.forTable():
		n.claims[topic] = c
	case first.purpose == c.purpose || c.purpose == "section" && first.forTable():
	default:
		return fmt.Errorf("%s and %s would share the topic %s; tell them apart with cdc.rename, cdc.topicTemplate or a section under topic",
			first.owner, c.owner, topic)
	}
	return nil
}

func (s *Settings) tableTopic(name string) functions.TopicSpec {
	spec := s.Topics
	spec.Name = name
	return spec
}

// journalTopic is for schema changes and dead letters, which keep their order and their history.
func (s *Settings) journalTopic(name string) functions.TopicSpec {
	spec := s.tableTopic(name)
	spec.Partitions, spec.Config = 1, map[string]string{}
	maps.Copy(spec.Config, s.Topics.Config)
	spec.Config["cleanup.policy"] = "delete"
	return spec
}
