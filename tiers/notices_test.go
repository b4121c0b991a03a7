package tiers

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

// noticesOf makes a change, and gives its notices as one text.
func noticesOf(e *Edit, change func()) (text string) {
	before := proto.CloneOf(e.Account)
	change()
	for _, notice := range e.Catalog.Notices(before, e.Account, e.Now) {
		text += notice.Message + "\n"
	}
	return text
}

func TestANoticeNamesEachLimitThatFalls(t *testing.T) {
	e := newEdit()
	e.sign(0, 0, "tokens=900/minute", "tokens=5000/month")
	require.Equal(t, "This lowers the limits now: 10 to 5 a minute, 900 to 800 tokens a minute, unlimited to 2 tokens in flight.\n",
		noticesOf(e, func() { e.sign(0, 0, "5/minute", "tokens=800/minute", "tokens=2/concurrent") }))
}

func TestNoticesOfLikelyMistakes(t *testing.T) {
	e := newEdit()
	must(e.Subscribe(&tiersv1.Subscription{Plan: "launch", From: e.in(-9)}))
	subscribe := func(s *tiersv1.Subscription) string { return noticesOf(e, func() { must(e.Subscribe(s)) }) }
	require.Contains(t, subscribe(&tiersv1.Subscription{Plan: "growth", Until: e.in(14)}), "This ends the paid launch plan for good: from 2027-03-15T12:00:00Z")
	require.Contains(t, subscribe(&tiersv1.Subscription{Plan: "enterprise", Trial: true}), "The trial of enterprise has no end")
	require.Contains(t, noticesOf(e, func() { e.sign(0, 0, "5000/minute") }), "The limit of 5,000 a minute can never be reached, because only 3,000 an hour are allowed.")
}

func TestOnlyALastingContractForTheSameLimitsIsARenewal(t *testing.T) {
	for name, test := range map[string]struct {
		from, until int64
		limit       string
		renews      bool
	}{
		"a throttle that outlasts it":  {1, 4, "5/minute", false},
		"a contract for another meter": {2, 400, "tokens=5/minute", false},
		"one from its end":             {2, 9, "500/minute", true},
		"one that was signed early":    {1, 400, "500/minute", true},
	} {
		e := newEdit()
		first := e.sign(e.in(-363), e.in(2), "500/minute")
		e.sign(e.in(test.from), e.in(test.until), test.limit)
		require.Equal(t, test.renews, Renewed(e.Account, first), name)
	}
}

func TestAContractForSomeOfTheLimitsRenewsNothing(t *testing.T) {
	for renews, limits := range map[bool][]string{
		false: {"5000000/month"},
		true:  {"600/minute", "30000/hour", "360000/day"},
	} {
		e := newEdit()
		first := &tiersv1.Contract{From: e.in(-300), Until: e.in(60)}
		SetContractLimits(first, UsualLimits(500, 30000, 360000))
		must(e.AddContract(first))
		e.sign(0, 0, limits...)
		require.Equal(t, renews, Renewed(e.Account, first), limits)
	}
}

func TestAThrottleDoesNotRenewAContractThatIsShorterThanItself(t *testing.T) {
	e := newEdit()
	first := e.sign(e.Now-60, e.in(1), "500/minute")
	e.sign(0, e.in(3), "5/minute")
	require.False(t, Renewed(e.Account, first))
}
