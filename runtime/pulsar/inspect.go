package pulsar

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"cqlflow/runtime/pulsar/delivery"
)

// IsLoginRefused reports a failure of Connect that is due to the settings.
func IsLoginRefused(err error) bool { return isRefusal(err) }

// surveyNamespace is topicsOf, but for a namespace that does not exist, which a broker lists as empty.
// Only the admin API tells the two apart, and without it the namespace passes.
func (c *Client) surveyNamespace(ctx context.Context, namespace string) ([]delivery.Topic, error) {
	listed, err := c.topicsOf(ctx, namespace)
	if err != nil || len(listed) > 0 {
		return listed, err
	}
	err = c.newAdmin().call(ctx, http.MethodGet, "namespaces/"+namespace+"/retention", "", nil)
	if statusOf(err) == http.StatusNotFound && says(err, "Namespace", "Tenant") {
		return nil, fmt.Errorf("the namespace %s does not exist; correct it, or run: pulsar-admin namespaces create %[1]s (%w)", namespace, err)
	}
	return nil, nil
}

// FindTopic reports whether a topic exists, without looking it up, which could create it. If not, it
// returns the others of its namespace, spelled as name is. Refused says that the error is the broker's
// answer about this topic.
func (c *Client) FindTopic(ctx context.Context, name string) (exists bool, others []string, refused bool, err error) {
	t, err := delivery.ParseTopic(name)
	if err != nil {
		return false, nil, true, err
	}
	listed, err := c.surveyNamespace(ctx, t.Namespace)
	for _, other := range listed {
		if other.Base == t.Name || other.Name == t.Name {
			return true, nil, false, nil
		}
		others = append(others, name[:strings.LastIndexByte(name, '/')+1]+other.Short)
	}
	return false, slices.Compact(slices.Sorted(slices.Values(others))), isRejected(err), err
}

// MatchTopics returns the topics that topicsPattern selects now, and the others that it was held against.
func (c *Client) MatchTopics(ctx context.Context) (matched, others []string, refused bool, err error) {
	in, err := parseInputs(c.cfg)
	if err != nil {
		return nil, nil, true, err
	}
	listed, err := c.surveyNamespace(ctx, in.Pattern.Namespace)
	for _, t := range listed {
		if in.Matches(t) {
			matched = append(matched, t.Base)
		} else if !strings.HasPrefix(t.Short, "__") {
			others = append(others, t.Short)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(matched))), slices.Compact(slices.Sorted(slices.Values(others))), isRejected(err), err
}

// MayNotList reports a refusal to list a namespace. A role may use a topic in it all the same.
func MayNotList(err error) bool { return says(err, "AuthorizationError", "Code: 401", "Code: 403") }
