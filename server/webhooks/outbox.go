package webhooks

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	notifyv1 "example.com/rlsd/gen/rlsd/notify/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
)

const (
	// maxPending keeps one outbox to about 10 MB.
	maxPending = 20_000
	// maxBatch stays within etcd's 128 operations in a transaction.
	maxBatch = 100
)

var errOutboxFull = errors.New("its outbox is full or out of reach")

// outbox is one webhook's keys in etcd. Every write is safe to repeat.
type outbox struct {
	etcd clientv3.KV
	id   string
}

func (n *Notifier) outboxOf(id string) outbox { return outbox{n.config.Etcd, id} }

func (o outbox) prefix() string        { return layout.Outbox(o.id).Prefix() }
func (o outbox) pendingPrefix() string { return layout.Outbox(o.id).Pending() }
func (o outbox) seenPrefix() string    { return layout.Outbox(o.id).Seen() }
func (o outbox) statusKey() string     { return layout.Outbox(o.id).Status() }

// datedKey sorts by its second.
func datedKey(prefix string, second int64, eventID string) string {
	return fmt.Sprintf("%s%016x-%s", prefix, second, eventID)
}

func parseDatedKey(key string) (date time.Time, eventID string) {
	digits, eventID, _ := strings.Cut(path.Base(key), "-")
	second, _ := strconv.ParseInt(digits, 16, 64) // A key that rlsd did not write reads as long expired.
	return time.Unix(second, 0), eventID
}

// add stores the events that the outbox has not seen before.
func (o outbox) add(ctx context.Context, events []Event, textOnly bool, now time.Time) error {
	var operations []clientv3.Op
	inBatch := map[string]bool{}
	for _, event := range events {
		if inBatch[event.id] {
			continue // etcd refuses a transaction that writes one key twice
		}
		inBatch[event.id] = true
		body, err := event.body(textOnly)
		if err != nil {
			return err
		}
		delivery, err := record.Encode(&notifyv1.Delivery{Body: body})
		if err != nil {
			return err
		}
		seen := datedKey(o.seenPrefix(), event.obsolete, event.id)
		operations = append(operations, clientv3.OpTxn(
			[]clientv3.Cmp{clientv3.Compare(clientv3.CreateRevision(seen), "=", 0)},
			[]clientv3.Op{clientv3.OpPut(seen, ""), clientv3.OpPut(datedKey(o.pendingPrefix(), now.Unix(), event.id), string(delivery))},
			nil))
	}
	_, err := o.etcd.Txn(ctx).Then(operations...).Commit()
	return err
}

// inspect counts the pending deliveries, and reads the status.
func (o outbox) inspect(ctx context.Context) (pending int64, status *notifyv1.Status, err error) {
	response, err := o.etcd.Txn(ctx).Then(
		clientv3.OpGet(o.pendingPrefix(), clientv3.WithPrefix(), clientv3.WithCountOnly()),
		clientv3.OpGet(o.statusKey()),
	).Commit()
	if err != nil {
		return 0, nil, err
	}
	status = &notifyv1.Status{}
	for _, kv := range response.Responses[1].GetResponseRange().Kvs {
		_ = record.Decode(kv.Value, status) // A damaged status is replaced by the next one.
	}
	return response.Responses[0].GetResponseRange().Count, status, nil
}

func (o outbox) putStatus(ctx context.Context, status *notifyv1.Status) error {
	value, err := record.Encode(status)
	if err == nil {
		_, err = o.etcd.Put(ctx, o.statusKey(), string(value))
	}
	return err
}

// list visits the key of each pending delivery.
func (o outbox) list(ctx context.Context, visit func(key string)) error {
	response, err := o.etcd.Get(ctx, o.pendingPrefix(), clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		return err
	}
	for _, kv := range response.Kvs {
		visit(string(kv.Key))
	}
	return nil
}

// body is nil if another replica has delivered the event meanwhile.
func (o outbox) body(ctx context.Context, key string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, etcdclient.LongTimeout)
	defer cancel()
	response, err := o.etcd.Get(ctx, key)
	if err != nil || len(response.Kvs) == 0 {
		return nil, err
	}
	var delivery notifyv1.Delivery
	err = record.Decode(response.Kvs[0].Value, &delivery)
	return delivery.Body, err
}

func (o outbox) remove(ctx context.Context, key string, options ...clientv3.OpOption) error {
	ctx, cancel := context.WithTimeout(ctx, etcdclient.LongTimeout)
	defer cancel()
	_, err := o.etcd.Delete(ctx, key, options...)
	return err
}

// forgetObsolete removes the "seen" keys of the events that no replica can notice again.
func (o outbox) forgetObsolete(ctx context.Context, now time.Time) error {
	return o.remove(ctx, o.seenPrefix(), clientv3.WithRange(datedKey(o.seenPrefix(), now.Unix(), "")))
}

func (o outbox) clear(ctx context.Context) error {
	return o.remove(ctx, o.prefix(), clientv3.WithPrefix())
}

// nextOutbox finds the first outbox in etcd whose keys come after from.
func (n *Notifier) nextOutbox(ctx context.Context, from string) (found outbox, ok bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, etcdclient.LongTimeout)
	defer cancel()
	response, err := n.config.Etcd.Get(ctx, from, clientv3.WithRange(clientv3.GetPrefixRangeEnd(layout.Outboxes)), clientv3.WithKeysOnly(), clientv3.WithLimit(1))
	if err != nil || len(response.Kvs) == 0 {
		return outbox{}, false, err
	}
	id, _, _ := strings.Cut(strings.TrimPrefix(string(response.Kvs[0].Key), layout.Outboxes), "/")
	return n.outboxOf(id), true, nil
}

// sweep removes obsolete "seen" keys, and whatever a replica added to an outbox just as its webhook
// was deleted.
func (n *Notifier) sweep(ctx context.Context) error {
	for from := layout.Outboxes; ; {
		box, ok, err := n.nextOutbox(ctx, from)
		if !ok {
			return err
		}
		// The webhooks are read after the outbox. In the other order, a webhook that was added
		// in between would look deleted, and would lose its events.
		state, err := n.config.Store.Sync(ctx)
		if err != nil {
			return err
		}
		if _, exists := stored.Get(state, box.id); exists {
			err = box.forgetObsolete(ctx, n.config.Horizon())
		} else {
			err = box.clear(ctx)
		}
		if err != nil {
			return err
		}
		from = clientv3.GetPrefixRangeEnd(box.prefix())
	}
}
