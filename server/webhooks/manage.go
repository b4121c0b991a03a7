package webhooks

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	auditv1 "example.com/rlsd/gen/rlsd/audit/v1"
	notifyv1 "example.com/rlsd/gen/rlsd/notify/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/audit"
	"example.com/rlsd/tiers/store"
)

const stored store.Kind[*notifyv1.Webhook] = layout.KindWebhooks

func webhookOf(record store.Record[*notifyv1.Webhook]) Webhook {
	value := record.Value
	return Webhook{
		ID: record.Name, Secret: value.Secret, Created: time.Unix(value.Created, 0),
		Options: Options{URL: value.Url, Events: value.Events, Percents: value.Percents, TextOnly: value.TextOnly},
	}
}

func sortedSet[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

// Add stores a new webhook.
func (n *Notifier) Add(ctx context.Context, intent store.Intent, options Options) (Webhook, error) {
	options.Events, options.Percents = sortedSet(options.Events), sortedSet(options.Percents)
	if err := options.check(); err != nil {
		return Webhook{}, err
	}
	added := store.Record[*notifyv1.Webhook]{
		Name:  "wh-" + strings.ToLower(rand.Text()[:10]),
		Value: &notifyv1.Webhook{Url: options.URL, Secret: newSecret(), Events: options.Events, Percents: options.Percents, TextOnly: options.TextOnly},
	}
	_, err := n.config.Store.Write(ctx, intent, func(tx *store.Tx) error {
		existing := slices.Collect(stored.All(tx.State))
		for _, other := range existing {
			if options.duplicates(webhookOf(other).Options) {
				return tiers.Fail(tiers.ErrExists, "webhook %s already sends these events to that URL; delete it first to get a new secret", other.Name)
			}
		}
		if len(existing) >= maxWebhooks {
			return tiers.Fail(tiers.ErrRefused, "there are %d webhooks, which is the limit; delete one first", maxWebhooks)
		}
		added.Value.Created = tx.Now
		tx.Exclusive()
		stored.Put(tx, added.Name, added.Value)
		tx.Audit(&auditv1.Entry{After: auditSubject(webhookOf(added))})
		return nil
	})
	return webhookOf(added), err
}

// Delete removes a webhook and its outbox.
func (n *Notifier) Delete(ctx context.Context, intent store.Intent, id string) (deleted Webhook, err error) {
	_, err = n.config.Store.Write(ctx, intent, func(tx *store.Tx) (err error) {
		deleted, err = find(tx.State, id)
		if err == nil {
			stored.Delete(tx, id)
			tx.Audit(&auditv1.Entry{Before: auditSubject(deleted)})
		}
		return err
	})
	if err == nil && !intent.DryRun {
		_ = n.outboxOf(id).clear(ctx) // The hourly sweep removes what this cannot.
	}
	return deleted, err
}

// auditSubject leaves out the URL and the secret.
func auditSubject(webhook Webhook) *auditv1.Subject {
	fields := []*auditv1.Field{audit.Text("host", webhook.Host()), audit.Text("events", strings.Join(webhook.Takes(), ","))}
	if len(webhook.Percents) > 0 {
		var percents []string
		for _, percent := range webhook.Percents {
			percents = append(percents, fmt.Sprint(percent))
		}
		fields = append(fields, audit.Text("at", strings.Join(percents, ",")))
	}
	if webhook.TextOnly {
		fields = append(fields, audit.Text("text_only", "true"))
	}
	return audit.Described("webhook", webhook.ID, fields...)
}

func find(state *store.State, id string) (Webhook, error) {
	record, ok := stored.Get(state, id)
	if !ok {
		return Webhook{}, tiers.Fail(tiers.ErrNotFound, "there is no webhook with that id; the list of webhooks has the ids")
	}
	return webhookOf(record), nil
}

// List returns the webhooks, the oldest first.
func (n *Notifier) List() (webhooks []Webhook) {
	for record := range stored.All(n.config.Store.State()) {
		webhooks = append(webhooks, webhookOf(record))
	}
	slices.SortFunc(webhooks, func(a, b Webhook) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID)) })
	return webhooks
}

// DeliveryStatus is how deliveries to a webhook are going.
type DeliveryStatus struct {
	*notifyv1.Status
	Pending int64
}

// State is "disabled", "full", "failing" or "ok".
func (s DeliveryStatus) State() string {
	switch {
	case s.Disabled:
		return "disabled"
	case s.Pending >= maxPending:
		return "full"
	case s.FailingSince != 0:
		return "failing"
	default:
		return "ok"
	}
}

// Status reads a webhook's status from etcd.
func (n *Notifier) Status(ctx context.Context, id string) (s DeliveryStatus, err error) {
	s.Pending, s.Status, err = n.outboxOf(id).inspect(ctx)
	return s, err
}

// Test sends an event at once, without going through the outbox. If the receiver accepts it, a
// webhook that a 410 disabled is turned on again.
func (n *Notifier) Test(ctx context.Context, id string) (Webhook, error) {
	state, err := n.config.Store.Sync(ctx)
	if err != nil {
		return Webhook{}, err
	}
	webhook, err := find(state, id)
	if err != nil {
		return Webhook{}, err
	}
	body, err := Event{
		Type: "webhook.test", Timestamp: n.config.Now(), Data: map[string]string{"webhook": id}, Text: "This is a test of rlsd's webhook " + literal(id) + ".",
	}.body(webhook.TextOnly)
	if err == nil {
		err = n.send(ctx, webhook, eventID(rand.Text()), body)
	}
	if err != nil {
		return webhook, tiers.Fail(tiers.ErrRefused, "%s did not take the test event: %v", webhook.Host(), err)
	}
	ctx, cancel := context.WithTimeout(ctx, etcdclient.LongTimeout)
	defer cancel()
	status, err := n.Status(ctx, id)
	if err == nil && status.Disabled {
		err = n.outboxOf(id).putStatus(ctx, &notifyv1.Status{LastDelivered: status.LastDelivered, Expired: status.Expired})
	}
	return webhook, err
}
