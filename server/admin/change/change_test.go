package change

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func subject(t *testing.T, text string) *adminv1.Subject {
	if text == "" {
		return nil
	}
	parsed := &adminv1.Subject{}
	require.NoError(t, protojson.Unmarshal([]byte(text), parsed))
	return parsed
}

const (
	accountBefore = `{"account": {"id": "acme",
		"subscriptions": [{"id": "s1", "product": "listings", "plan": "launch"}, {"id": "s2", "product": "social", "plan": "growth", "trial": true}],
		"contracts": [{"id": "kept", "note": "same"},
			{"id": "c1", "limits": {"per_minute": 5, "per_day": "unlimited"}, "until": "2028-01-01T00:00:00Z", "note": "same"}]}}`
	accountAfter = `{"account": {"id": "acme", "shadow": true,
		"subscriptions": [{"id": "s1", "product": "listings", "plan": "growth"}],
		"contracts": [{"id": "kept", "note": "same"},
			{"id": "c1", "limits": {"per_minute": 6, "per_day": "unlimited"}, "until": "2027-07-01T00:00:00Z", "note": "same"}],
		"keys": [{"id": "k1", "note": "a\nb", "sha256": "00ff"}]}}`
)

func TestOnlyWhatChangedIsListed(t *testing.T) {
	for _, test := range []struct {
		before, after string
		want          []string
	}{
		{accountBefore, accountBefore, []string{}},
		{accountBefore, accountAfter, []string{
			"- subscription social s2: growth trial",
			"~ subscription listings s1: plan launch -> growth",
			"~ contract c1: per_minute 5 -> 6, until 2028-01-01T00:00:00Z -> 2027-07-01T00:00:00Z",
			`+ key k1: "a\nb"`,
			"~ account: shadow off -> on",
		}},
		{"", `{"plan": {"name": "scale", "limits": {"per_minute": 0, "per_hour": 1000000}, "rank": 0}}`, []string{"+ plan scale: 0/minute 1000000/hour rank 0"}},
		{
			`{"plan": {"name": "ai", "limits": {"per_month": 5, "list": [{"meter": "tokens", "window": "month", "amount": 9, "overage": 1}]}}}`,
			`{"plan": {"name": "ai", "limits": {"list": [{"window": "month", "amount": 5}, {"window": "concurrent", "amount": 4}, {"meter": "tokens", "window": "month", "amount": 9}]}}}`,
			[]string{"~ plan ai: concurrent none -> 4, tokens_per_month_overage 1 -> none"},
		},
		{`{"account": {}}`, `{"account": {"top_ups": [{"id": "t1", "limits": {"list": [{"meter": "tokens", "window": "month", "amount": 9}]}}]}}`, []string{"+ top-up t1: tokens_per_month 9"}},
		{`{"token": {"name": "ops", "role": "ROLE_EDITOR"}}`, "", []string{"- token ops: editor"}},
		{`{"settings": {"shadow": true}}`, `{"settings": {}}`, []string{"~ settings: shadow on -> off"}},
	} {
		require.Equal(t, test.want, Style{}.Lines(Between(subject(t, test.before), subject(t, test.after))))
	}
}

func TestAnEndIsPrintedInTheCallersStyle(t *testing.T) {
	lastDay := Style{End: func(end time.Time) string { return end.Add(-time.Second).Format("2 January") }}
	require.Contains(t, lastDay.Lines(Between(subject(t, accountBefore), subject(t, accountAfter))), "~ contract c1: per_minute 5 -> 6, until 31 December -> 30 June")
}
