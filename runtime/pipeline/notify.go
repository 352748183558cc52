package pipeline

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"cqlflow/functions"
	"cqlflow/runtime/ops"
)

// noticeTime bounds all the attempts at one notice, and so what it can add to the time to stop.
const noticeTime = 8 * time.Second

var noticeRetry = functions.Retry{InitialInterval: 500 * time.Millisecond, MaxInterval: time.Second, MaxRetries: 2}

// A notice is the body of a webhook's request.
type notice struct {
	Format   int       `json:"format"`
	Event    string    `json:"event"`
	Pipeline string    `json:"pipeline"`
	Host     string    `json:"host"`
	Time     time.Time `json:"time"`
	Reason   string    `json:"reason"`
	// Text is the field that Slack and its like show. They read < > and & as markup.
	Text string `json:"text"`

	summary string // follows the pipeline's name in a sentence
}

func (n *notice) headline() string {
	return ops.Printable(fmt.Sprintf("cqlflow on %s: %s %s", n.Host, n.Pipeline, n.summary))
}

// notify sends a notice wherever the configuration says, and logs a failure to.
func (p *Pipeline) notify(ctx context.Context, n notice) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), noticeTime)
	defer cancel()
	n.Format, n.Pipeline, n.Time, n.Reason = 1, p.Config.Name, time.Now(), ops.Shorten(n.Reason)
	n.Host, _ = os.Hostname() // it is only shown
	n.Text = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(n.headline() + ": " + n.Reason)

	var senders sync.WaitGroup
	send := func(key string, attempt func() error) {
		senders.Go(func() {
			if err := noticeRetry.Do(ctx, attempt, func(error) bool { return true }); err != nil {
				p.Log.Error("cannot send a notice to "+key, "event", n.Event, "error", err)
			}
		})
	}
	settings := p.Config.Ops
	if settings.Webhook != "" {
		send("notify.webhook", func() error { return post(ctx, string(settings.Webhook), &n) })
	}
	if settings.SMTP != nil {
		send("notify.smtp", func() error { return sendMail(ctx, settings.SMTP, nil, &n) })
	}
	senders.Wait()
}

// webhooks follows no redirect, which would turn the POST into a GET and pass for a delivery.
var webhooks = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// post leaves the address, which is a secret, out of its errors.
func post(ctx context.Context, address string, n *notice) error {
	body, err := json.Marshal(n)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.New("it is not a valid URL")
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := webhooks.Do(request)
	if withAddress, ok := errors.AsType[*url.Error](err); ok {
		return errors.New(strings.ReplaceAll(withAddress.Err.Error(), request.URL.Hostname(), "its host"))
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered HTTP %d", response.StatusCode)
	}
	return nil
}
