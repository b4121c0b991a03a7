package webhooks

import (
	"fmt"
	"time"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
)

type thresholdData struct {
	Account string `json:"account"`
	// Key is set if the limit is that of one of the account's API keys.
	Key     string `json:"key,omitempty"`
	Meter   string `json:"meter"`
	Window  string `json:"window"`
	Percent int    `json:"percent"`
	Used    int64  `json:"used"`
	// Limit is what is included, and leaves out the overage.
	Limit  int64     `json:"limit"`
	CutOff bool      `json:"cut_off"`
	From   time.Time `json:"from"`
	Resets time.Time `json:"resets"`
}

// ThresholdEvent says that an account has used a share of what its day, month or year
// includes, or has been cut off by that limit. The text gives dates in zone.
func ThresholdEvent(t counters.Threshold, zone *time.Location, now time.Time) Event {
	name, _ := counters.ParseKey(t.Key)
	data := thresholdData{
		Account: name.Account, Key: name.APIKey, Meter: name.Meter, Window: t.Limit.Window.String(),
		Percent: t.Percent, Used: t.Used, Limit: t.Limit.Amount, CutOff: t.CutOff,
		From: time.Unix(t.Period.Start, 0).UTC(), Resets: time.Unix(t.Period.End, 0).UTC(),
	}
	// The limit is part of the id, so an account that got a raise is reported again.
	facts := []any{UsageThreshold, data.Account, data.Window, t.Period.Start}
	spent := t.Limit.Overage == 0 && t.Used >= t.Limit.Amount
	switch {
	case spent && (t.CutOff || t.Percent == 100):
		// Reaching a hard limit and being denied by it are one piece of news, so they share an id.
		data.Percent, data.CutOff = 100, true
		facts = append(facts, 100, data.Limit)
	case t.CutOff:
		data.Percent = int(100 * float64(t.Used) / float64(max(t.Limit.Amount, 1)))
		facts = append(facts, "cut off", data.Limit, t.Limit.Overage)
	default:
		facts = append(facts, t.Percent, data.Limit)
	}
	// Outboxes keep the ids of events across upgrades. An account's requests that were never reset
	// therefore keep the id that earlier releases gave them, or they would be reported again.
	if data.Meter != quota.Requests || data.Key != "" || t.Resets > 0 {
		facts = append(facts, data.Meter, data.Key, t.Resets)
	}
	return Event{
		Type: UsageThreshold, Timestamp: now, Data: data, Text: data.text(t.Limit, zone),
		id: eventID(facts...), obsolete: t.Period.End + quota.DaySeconds, onlyAt: int32(t.Percent),
	}
}

func (d thresholdData) text(limit quota.Limit, zone *time.Location) string {
	who := "Account " + literal(d.Account)
	if d.Key != "" {
		who = "Key " + literal(d.Key) + " of account " + literal(d.Account)
	}
	const date = "2 Jan 2006"
	period := d.From.In(zone).Format(date)
	if limit.Window != quota.Day {
		period += " to " + d.Resets.Add(-time.Second).In(zone).Format(date)
	}
	what := fmt.Sprintf("has reached %d%% of", d.Percent)
	if d.CutOff && (d.Used < d.Limit || limit.Overage > 0) {
		what = "has had a call denied by"
	}
	text := fmt.Sprintf("%s %s its limit for the %s (%s): %s of %s %s.",
		who, what, d.Window, period, quota.AmountWords(d.Used), quota.AmountWords(d.Limit), d.Meter)
	if limit.Overage > 0 {
		text += " The overage allowed is " + quota.AmountWords(limit.Overage) + "."
	}
	return text
}
