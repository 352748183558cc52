package delivery

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	domain           = "persistent://"
	defaultNamespace = "public/default"
)

var (
	partitionSuffix = regexp.MustCompile(`^(.+)-partition-(0|[1-9][0-9]{0,8})$`)
	namespacePrefix = regexp.MustCompile(`^([-=:.\w]+/[-=:.\w]+)/(.+)$`)
)

// A Topic is a topic or one partition of it.
type Topic struct {
	Name      string // in full, with any partition suffix
	Base      string // in full, without it
	Short     string // without tenant, namespace or suffix
	Namespace string // tenant/namespace
	Partition int32  // 0 on a topic that has none
}

// ParseTopic reads a name in any of Pulsar's spellings.
func ParseTopic(name string) (Topic, error) {
	path, err := cutDomain(name)
	if err != nil {
		return Topic{}, err
	}
	if path == name && !strings.Contains(path, "/") {
		path = defaultNamespace + "/" + path
	}
	last := strings.LastIndexByte(path, '/')
	if strings.Count(path, "/") < 2 || strings.Contains("/"+path+"/", "//") {
		return Topic{}, fmt.Errorf("%q is not a topic name: write TOPIC or persistent://TENANT/NAMESPACE/TOPIC", name)
	}
	t := Topic{Name: domain + path, Namespace: path[:last], Short: path[last+1:]}
	if parts := partitionSuffix.FindStringSubmatch(t.Short); parts != nil {
		index, _ := strconv.ParseInt(parts[2], 10, 32) // nine digits at most
		t.Short, t.Partition = parts[1], int32(index)
	}
	t.Base = domain + t.Namespace + "/" + t.Short
	return t, nil
}

// PickPartition finds one of the partitions that a broker has listed for t.
func PickPartition(partitions []Topic, t Topic, index int32) (Topic, error) {
	for _, p := range partitions {
		if p.Partition == index {
			return p, nil
		}
	}
	return Topic{}, fmt.Errorf("%s has no partition %d", t.Name, index)
}

func cutDomain(name string) (string, error) {
	path := strings.TrimPrefix(name, domain)
	if strings.Contains(path, "://") {
		return "", fmt.Errorf("%q: only persistent:// topics keep a message until it is written", name)
	}
	return path, nil
}

// A Pattern selects topics of one namespace.
type Pattern struct {
	Namespace string
	short     *regexp.Regexp
}

// ParsePattern reads a regular expression over whole topic names. Its tenant and namespace are
// literal, and are public/default if left out.
func ParsePattern(text string) (*Pattern, error) {
	short, err := cutDomain(strings.TrimPrefix(text, "^"))
	if err != nil {
		return nil, err
	}
	p := &Pattern{Namespace: defaultNamespace}
	if parts := namespacePrefix.FindStringSubmatch(short); parts != nil {
		p.Namespace, short = parts[1], parts[2]
	} else if strings.Contains(text, domain) {
		return nil, fmt.Errorf("topic pattern %q must spell out one tenant and namespace", text)
	}
	if p.short, err = regexp.Compile("^(?:" + short + ")$"); err != nil {
		return nil, fmt.Errorf("topic pattern %q: %w", text, err)
	}
	return p, nil
}

// Matches reports whether the pattern selects t. It never selects the broker's own topics.
func (p *Pattern) Matches(t Topic) bool {
	internal := strings.HasPrefix(t.Short, "__") || strings.HasSuffix(t.Short, "__transaction_pending_ack")
	return t.Namespace == p.Namespace && !internal && p.short.MatchString(t.Short)
}
