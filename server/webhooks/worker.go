package webhooks

import (
	"context"
	"log/slog"
	"sync"

	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/logging"
	"example.com/rlsd/internal/wait"
)

// maxUnstored is how many events a replica holds for a webhook whose outbox is
// full or out of reach. Further ones are dropped, and counted.
const maxUnstored = 20_000

// worker is what a replica does for one webhook.
type worker struct {
	*Notifier
	webhook Webhook
	outbox  outbox
	log     *slog.Logger

	unstored chan Event
	dropping *logging.FailureLog
}

func (n *Notifier) newWorker(webhook Webhook) *worker {
	log := n.config.Log.With("webhook", webhook.ID, "host", webhook.Host())
	return &worker{
		Notifier: n, webhook: webhook, outbox: n.outboxOf(webhook.ID), log: log,
		unstored: make(chan Event, maxUnstored), dropping: logging.NewFailureLog(log, "dropping events for a webhook"),
	}
}

func (w *worker) offer(event Event) {
	select {
	case w.unstored <- event:
	default:
		w.metrics.count(w.webhook.ID, dropped)
		w.dropping.Report(errOutboxFull)
	}
}

func (w *worker) run(ctx context.Context) {
	defer w.metrics.forget(w.webhook.ID)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() { w.storeEvents(ctx) })
	tasks.Go(func() { w.remindOfEndings(ctx) })
	for ok := true; ok; ok = wait.Sleep(ctx, wait.NextBeat(pollEvery)) {
		if w.config.Leads() {
			w.newDeliverer().run(ctx)
		}
	}
}

// storeEvents moves offered events into the outbox, a batch at a time.
func (w *worker) storeEvents(ctx context.Context) {
	failures := logging.NewFailureLog(w.log, "cannot add events to a webhook's outbox; will retry")
	for {
		var batch []Event
		select {
		case event := <-w.unstored:
			batch = append(batch, event)
		case <-ctx.Done():
			return
		}
		for len(batch) < maxBatch && len(w.unstored) > 0 {
			batch = append(batch, <-w.unstored)
		}
		for {
			err := w.store(ctx, batch, maxPending)
			if ctx.Err() != nil {
				return
			}
			failures.Report(err)
			if err == nil {
				break
			}
			wait.Sleep(ctx, firstRetry)
		}
	}
}

// store adds events to the outbox, unless it already holds as many as capacity.
func (w *worker) store(ctx context.Context, events []Event, capacity int64) error {
	ctx, cancel := context.WithTimeout(ctx, etcdclient.LongTimeout)
	defer cancel()
	if err := w.config.CheckWrite(ctx); err != nil {
		return err
	}
	pending, _, err := w.outbox.inspect(ctx)
	if err != nil {
		return err
	}
	if pending >= capacity {
		return errOutboxFull
	}
	return w.outbox.add(ctx, events, w.webhook.TextOnly, w.config.Now())
}
