package webhooks

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"example.com/rlsd/internal/meter"
	"example.com/rlsd/internal/timeunit"
)

type thresholdData struct {
	Account string    `json:"account"`
	Window  string    `json:"window"`
	Percent int       `json:"percent"`
	Used    int64     `json:"used"`
	Limit   int64     `json:"limit"`
	Resets  time.Time `json:"resets"`
}

// ThresholdEvent says that an account has used a share of its day or month. The
// limit is part of its id, so an account that got a raise is reported again.
func ThresholdEvent(t meter.Threshold, now time.Time) Event {
	resets := t.Start + t.Window.Span().Length(t.Start)
	return Event{
		Type: UsageThreshold, Timestamp: now,
		Data: thresholdData{t.Account, t.Window.String(), t.Percent, t.Used, t.Limit, time.Unix(resets, 0).UTC()},
		Text: fmt.Sprintf("Account %s has reached %d%% of its limit for the %s: %s of %s requests.",
			literal(t.Account), t.Percent, t.Window, humanize.Comma(t.Used), humanize.Comma(t.Limit)),
		id:       eventID(UsageThreshold, t.Account, t.Window.String(), t.Start, t.Percent, t.Limit),
		obsolete: resets + timeunit.DaySeconds, onlyAt: int32(t.Percent),
	}
}
