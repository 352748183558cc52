package pulsar

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/apache/pulsar-client-go/pulsar"

	"cqlflow/functions"
	"cqlflow/runtime/pulsar/delivery"
)

// prepare makes a topic exist, and returns the size of the largest message that it takes. Many
// roles may not use the admin API, so it is called only where the broker's own protocol will not do.
func (p *publisher) prepare(ctx context.Context, t delivery.Topic, spec functions.TopicSpec) (maxBytes int, err error) {
	if !spec.Create || spec.Partitions > 1 {
		exists, err := p.exists(ctx, t)
		switch {
		case err != nil:
			return 0, fmt.Errorf("cannot tell whether %s exists: %w", t.Name, err)
		case !exists && !spec.Create:
			return 0, refuse("%s does not exist: create it, or set cdc.createTopics to true", t.Name)
		case !exists:
			if err := p.create(ctx, t, spec.Partitions); err != nil {
				return 0, err
			}
		}
	}
	if maxBytes, err = p.probe(ctx, t); !isMissing(err) || !spec.Create {
		return maxBytes, err
	}
	// The broker does not create topics on demand.
	if err := p.create(ctx, t, 1); err != nil {
		return 0, err
	}
	return p.probe(ctx, t)
}

func (p *publisher) exists(ctx context.Context, t delivery.Topic) (bool, error) {
	listed, err := p.client.topicsOf(ctx, t.Namespace)
	if !isRejected(err) {
		return slices.ContainsFunc(listed, func(other delivery.Topic) bool { return other.Base == t.Name || other.Name == t.Name }), err
	}
	err = p.admin.call(ctx, http.MethodGet, topicPath(t)+"/partitions?checkAllowAutoCreation=false", "", nil)
	if statusOf(err) == http.StatusNotFound {
		return false, nil
	}
	return err == nil, err
}

func (p *publisher) create(ctx context.Context, t delivery.Topic, partitions int) error {
	path, body := topicPath(t), ""
	if partitions > 1 {
		path, body = path+"/partitions", strconv.Itoa(partitions)
	}
	err := p.admin.call(ctx, http.MethodPut, path, body, nil)
	switch status := statusOf(err); {
	case err == nil:
		p.client.log.Info("created a topic", "topic", t.Name, "partitions", partitions)
	case status == http.StatusConflict: // another node's source was first
	case status == 0, status >= http.StatusInternalServerError, status == http.StatusRequestTimeout, status == http.StatusTooManyRequests:
		return fmt.Errorf("creating %s: %w", t.Name, err)
	default:
		return refuse("cannot create %s: create it, or see that its namespace exists and this role may (%w)", t.Name, err)
	}
	return nil
}

// probe opens and closes a producer. That creates the topic where the broker does so on demand,
// shows whether we may publish, and loads the topic ahead of its first message.
func (p *publisher) probe(ctx context.Context, t delivery.Topic) (maxBytes int, err error) {
	library, err := p.client.anyProducer(ctx, pulsar.ProducerOptions{Topic: libraryName(t), DisableBatching: true, SendTimeout: -1})
	if err != nil {
		return 0, explainPublishing(t, err)
	}
	defer closeProducer(library)
	return producerLink(library).maxMessageBytes(), nil
}

// warnIfUnkept warns of a topic with neither a subscription nor retention. Its messages can be
// read for a while, but the broker deletes them whenever it next closes their ledger.
func (p *publisher) warnIfUnkept(ctx context.Context, t delivery.Topic) {
	var subscriptions []string
	var retention retentionPolicy
	err := p.admin.call(ctx, http.MethodGet, topicPath(t)+"/subscriptions", "", &subscriptions)
	if err == nil && len(subscriptions) == 0 {
		retention, err = p.admin.retention(ctx, t)
	}
	switch {
	case ctx.Err() != nil:
	case err != nil:
		p.client.log.Info("cannot tell whether Pulsar keeps this topic's messages; that takes a subscription or a retention policy", "topic", t.Name, "error", err)
	case len(subscriptions) == 0 && (retention.RetentionTimeInMinutes == 0 || retention.RetentionSizeInMB == 0):
		p.client.log.Warn("the topic has no subscription and no retention policy, so Pulsar may delete changes before anyone reads them; "+
			"start its consumers, or run pulsar-admin topics create-subscription or namespaces set-retention", "topic", t.Name)
	}
}

// A retentionPolicy has -1 for no limit, and keeps nothing if either part is 0.
type retentionPolicy struct{ RetentionTimeInMinutes, RetentionSizeInMB int64 }

func (a *admin) retention(ctx context.Context, t delivery.Topic) (policy retentionPolicy, err error) {
	err = a.call(ctx, http.MethodGet, topicPath(t)+"/retention?applied=true", "", &policy)
	if statusOf(err) == http.StatusMethodNotAllowed { // policies for single topics are off
		err = a.call(ctx, http.MethodGet, "namespaces/"+t.Namespace+"/retention", "", &policy)
	}
	return policy, err
}
