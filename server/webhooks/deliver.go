package webhooks

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	notifyv1 "example.com/rlsd/gen/rlsd/notify/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/logging"
	"example.com/rlsd/internal/wait"
)

const (
	parallelSends = 8
	giveUpAfter   = 72 * time.Hour
)

var errDisabled = errors.New("the receiver answered 410 Gone; a test that it accepts turns the webhook on again")

// deliverer sends the events in one webhook's outbox, for as long as this replica is the leader.
type deliverer struct {
	*worker
	schedule *schedule
	sending  int
	results  chan result

	// status is written back at the next poll if statusChanged.
	status        *notifyv1.Status
	statusChanged bool

	unreadable, failing *logging.FailureLog
}

// result is how an attempt ended. Its outcome is empty if there was nothing left to send.
type result struct {
	attempt
	outcome outcome
	err     error
	ended   time.Time
}

func (w *worker) newDeliverer() *deliverer {
	return &deliverer{
		worker: w, schedule: newSchedule(), results: make(chan result, parallelSends),
		unreadable: logging.NewFailureLog(w.log, "cannot read a webhook's outbox; will retry"),
		failing:    logging.NewFailureLog(w.log, "cannot deliver to a webhook; will retry"),
	}
}

func (d *deliverer) run(ctx context.Context) {
	defer d.metrics.forgetGauges(d.webhook.ID)
	ticker := time.NewTicker(pollEvery / 5)
	defer ticker.Stop()
	var polled time.Time
	for ctx.Err() == nil && d.config.Leads() {
		if time.Since(polled) >= pollEvery {
			err := d.poll(ctx)
			if ctx.Err() == nil {
				d.unreadable.Report(err)
			}
			polled = time.Now()
		}
		d.startDue(ctx)
		select {
		case r := <-d.results:
			d.sending--
			if ctx.Err() == nil {
				d.record(r)
			}
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
	for range d.sending {
		<-d.results
	}
}

// poll takes in new deliveries, and exchanges the status with etcd.
func (d *deliverer) poll(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, etcdclient.LongTimeout)
	defer cancel()
	if d.statusChanged {
		// A full etcd refuses to store the status, and deliveries must go on regardless.
		d.statusChanged = d.outbox.putStatus(ctx, d.status) != nil
	}
	pending, status, err := d.outbox.inspect(ctx)
	if err != nil {
		return err
	}
	if !d.statusChanged {
		d.status = status
	}
	if pending == 0 && !d.status.Disabled {
		d.clearFailure()
	}
	d.metrics.setGauges(d.webhook.ID, pending, d.status.FailingSince != 0)
	if pending == int64(len(d.schedule.known)) {
		return nil
	}
	return d.outbox.list(ctx, d.schedule.add)
}

func (d *deliverer) startDue(ctx context.Context) {
	for d.sending < parallelSends {
		next, ok := d.schedule.next(time.Now())
		if !ok {
			return
		}
		d.sending++
		disabled := d.status.Disabled
		go func() {
			outcome, err := d.deliver(ctx, next.key, disabled)
			ended := time.Now()
			if err != nil {
				// This attempt keeps its place among the parallel sends for a moment. Otherwise a
				// receiver that fails quickly would be sent its whole backlog at full speed.
				wait.Sleep(ctx, firstRetry/2)
			}
			d.results <- result{next, outcome, err, ended}
		}()
	}
}

// deliver sends one event and removes it. A crash in between sends it again.
func (w *worker) deliver(ctx context.Context, key string, disabled bool) (outcome, error) {
	added, eventID := parseDatedKey(key)
	if w.config.Horizon().Sub(added) > giveUpAfter {
		return expired, w.outbox.remove(ctx, key)
	}
	if disabled {
		return failed, errDisabled
	}
	body, err := w.outbox.body(ctx, key)
	if err != nil || body == nil {
		return "", err
	}
	if err := w.send(ctx, w.webhook, eventID, body); err != nil {
		return failed, err
	}
	return delivered, w.outbox.remove(ctx, key)
}

func (d *deliverer) record(r result) {
	now := d.config.Now().Unix()
	if r.err != nil {
		d.recordFailure(r, now)
		return
	}
	d.schedule.finish(r.attempt)
	switch r.outcome {
	case delivered:
		d.metrics.count(d.webhook.ID, delivered)
		d.status.LastDelivered, d.statusChanged = now, true
		if d.schedule.retrying == 0 && !d.status.Disabled {
			d.clearFailure()
			d.failing.Report(nil)
		}
	case expired:
		d.metrics.count(d.webhook.ID, expired)
		d.status.Expired, d.statusChanged = d.status.Expired+1, true
	}
}

func (d *deliverer) recordFailure(r result, now int64) {
	var retryAfter time.Duration
	if refused, ok := errors.AsType[*refusal](r.err); ok {
		retryAfter = refused.retryAfter
		if refused.status == http.StatusGone {
			d.status.Disabled, d.statusChanged, r.err = true, true, errDisabled
		}
	}
	d.schedule.retry(r.attempt, r.ended, retryAfter)
	d.metrics.count(d.webhook.ID, failed)
	d.failing.Report(r.err)
	if message := r.err.Error(); message != d.status.LastError {
		d.status.FailingSince, d.status.LastError, d.statusChanged = cmp.Or(d.status.FailingSince, now), message, true
	}
}

func (d *deliverer) clearFailure() {
	if d.status.FailingSince != 0 {
		d.status.FailingSince, d.status.LastError, d.statusChanged = 0, "", true
	}
}
