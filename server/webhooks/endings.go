package webhooks

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"example.com/rlsd/internal/logging"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/internal/wait"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers/store"
)

const (
	scanEvery = time.Second
	// After a scan, the worker rests restPerScan times as long as the scan took. That
	// keeps scanning to 2% of a core, however many terms are about to end.
	restPerScan = 50
	// doubtfulLead is how early, in seconds, a reminder may be sent and still serve its purpose. A reminder is
	// doubtful if it may be earlier than that, because this replica's clock may be ahead.
	doubtfulLead = 2 * quota.DaySeconds
)

// reminder is one of the times, before an end, at which an event is due.
type reminder struct {
	eventType  string
	daysBefore int64
	// untilDaysBefore is when the next reminder takes over. A term that is added
	// close to its end thus gets only the reminder for the time that is left.
	untilDaysBefore int64
}

func reminders() []reminder {
	return []reminder{{ContractEnding, 1, 0}, {ContractEnding, 7, 1}, {ContractEnding, 30, 7}, {TrialEnding, 3, 0}}
}

func (r reminder) due(state *store.State, now int64) iter.Seq[store.Ending] {
	after, through := now+r.untilDaysBefore*quota.DaySeconds, now+r.daysBefore*quota.DaySeconds
	if r.eventType == TrialEnding {
		return state.EndingTrials(after, through)
	}
	return state.EndingContracts(after, through)
}

// occasion is a reminder of one term's end.
type occasion struct {
	reminder
	account, term string
	end           int64
	// doubtful says that the reminder is due only by a wall clock which is far ahead of the steady one. That
	// may follow a long stop, so it is sent. But if the clock was wrong, it must not stand for the true reminder.
	doubtful bool
}

// remindOfEndings adds reminders to the outbox. Each scan finds every reminder that is due,
// and not only those that became due since the last scan. So a restart, an outage or a
// full outbox delays a reminder, but does not lose it.
func (w *worker) remindOfEndings(ctx context.Context) {
	failures := logging.NewFailureLog(w.log, "cannot add reminders to a webhook's outbox; will retry")
	var added map[occasion]bool
	for rest := pollEvery; wait.Sleep(ctx, rest); {
		rest = scanEvery
		if !w.config.Leads() {
			added = nil
			continue
		}
		started := time.Now()
		occasions, events, stillDue := w.scanEndings(added)
		added, rest = stillDue, max(rest, restPerScan*time.Since(started))
		stored, err := w.storeReminders(ctx, events)
		for _, o := range occasions[:stored] {
			added[o] = true
		}
		if ctx.Err() == nil && !errors.Is(err, errOutboxFull) {
			failures.Report(err)
		}
	}
}

// scanEndings finds the reminders that are due and not yet added, and those of added that are still due.
func (w *worker) scanEndings(added map[occasion]bool) (occasions []occasion, events []Event, stillDue map[occasion]bool) {
	state, now := w.config.Store.State(), w.config.Now()
	surely := w.config.Horizon().Unix()
	stillDue = make(map[occasion]bool, len(added))
	for _, r := range reminders() {
		if !w.webhook.takesType(r.eventType) {
			continue
		}
		for ending := range r.due(state, now.Unix()) {
			doubtful := ending.Second-r.daysBefore*quota.DaySeconds > surely+doubtfulLead
			o := occasion{r, ending.Account, ending.Contract.GetId() + ending.Subscription.GetId(), ending.Second, doubtful}
			if added[o] {
				stillDue[o] = true
			} else if len(events) < maxPending/2 {
				occasions, events = append(occasions, o), append(events, o.event(ending, now))
			}
		}
	}
	return occasions, events, stillDue
}

// storeReminders leaves half of the outbox to usage events, which cannot wait for a later scan.
func (w *worker) storeReminders(ctx context.Context, events []Event) (stored int, err error) {
	for batch := range slices.Chunk(events, maxBatch) {
		if err := w.store(ctx, batch, maxPending/2); err != nil {
			return stored, err
		}
		stored += len(batch)
	}
	return stored, nil
}

type endingData struct {
	Account      string     `json:"account"`
	DaysBefore   int64      `json:"days_before"`
	Contract     *asJSON    `json:"contract,omitempty"`
	Subscription *asJSON    `json:"subscription,omitempty"`
	Next         limitsData `json:"next"`
}

type limitsData struct {
	Plan   string `json:"plan"`
	Limits asJSON `json:"limits"`
}

// asJSON writes a message as the admin API does.
type asJSON struct{ proto.Message }

func (m asJSON) MarshalJSON() ([]byte, error) {
	return protojson.MarshalOptions{UseProtoNames: true}.Marshal(m.Message)
}

func (o occasion) event(ending store.Ending, now time.Time) Event {
	data := endingData{Account: o.account, DaysBefore: o.daysBefore, Next: limitsData{ending.Then.Plan, asJSON{adminmsg.Limits(ending.Then.Limits)}}}
	var what string
	if o.eventType == TrialEnding {
		data.Subscription = &asJSON{adminmsg.Subscription(ending.Subscription)}
		what = "The trial of " + literal(ending.Subscription.Plan)
	} else {
		data.Contract = &asJSON{adminmsg.Contract(ending.Contract)}
		what = "Contract " + literal(o.term)
	}
	id := eventID(o.eventType, o.account, o.term, o.end, o.daysBefore)
	if o.doubtful {
		id = eventID(id, "doubtful")
	}
	return Event{
		Type: o.eventType, Timestamp: now, Data: data,
		Text: fmt.Sprintf("%s for account %s ends %s. The account then gets %s.", what, literal(o.account), endText(ending.Then.Calendar.Zone(o.end), o.end), ending.Then.Limits.Words()),
		id:   id, obsolete: o.end + quota.DaySeconds,
	}
}

// endText names the last day of a term that ends at the account's midnight, as it was written.
func endText(zone *time.Location, second int64) string {
	if quota.IsMidnight(zone, second) {
		return time.Unix(second-1, 0).In(zone).Format("at the end of 2 Jan 2006")
	}
	return time.Unix(second, 0).UTC().Format("on 2 Jan 2006 at 15:04 UTC")
}
