package tiers

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/etcd/migrate"
	"example.com/rlsd/internal/quota"
)

func newEdit() *Edit {
	return &Edit{ID: "acme", Account: &tiersv1.Account{}, Catalog: NewCatalog(BuiltInPlans()...), Now: epoch().Unix()}
}

func (e *Edit) in(days int64) int64 { return e.Now + days*quota.DaySeconds }

func (e *Edit) perMinute(days int64) int64 {
	return NewTimeline(e.Account).At(e.Catalog, e.in(days)).Limits.Amount(quota.Requests, quota.Minute)
}

func contractOf(perMinute, from, until int64) *tiersv1.Contract {
	contract := &tiersv1.Contract{From: from, Until: until}
	SetContractLimits(contract, UsualLimits(perMinute, 100_000, 1_000_000))
	return contract
}

func termsByID(account *tiersv1.Account) map[string]proto.Message {
	terms := map[string]proto.Message{}
	for _, s := range account.Subscriptions {
		terms[s.Id] = s
	}
	for _, contract := range account.Contracts {
		terms[contract.Id] = contract
	}
	return terms
}

// randomChange makes one change, and returns the id of the term that it is about.
func randomChange(d dice, e *Edit) (string, error) {
	var subscription, contract string
	if all := e.Account.Subscriptions; len(all) > 0 {
		subscription = oneOf(d, all...).Id
	}
	if all := e.Account.Contracts; len(all) > 0 {
		contract = oneOf(d, all...).Id
	}
	from, until := d.second(), d.second()
	id := func(term identified, err error) (string, error) { return term.GetId(), err }
	switch d.IntN(9) {
	case 0, 1:
		return id(e.Subscribe(d.subscription()))
	case 2:
		return id(e.EditSubscription(subscription, func(s *tiersv1.Subscription) { s.From, s.Until = oneOf(d, s.From, from), oneOf(d, s.Until, until) }))
	case 3:
		return id(e.EndSubscription(subscription))
	case 4, 5:
		return id(e.AddContract(d.contract()))
	case 6:
		return id(e.EditContract(contract, func(c *tiersv1.Contract) { c.From, c.Until = oneOf(d, c.From, from), oneOf(d, c.Until, until) }))
	case 7:
		return id(e.RenewContract(contract, false, func(c *tiersv1.Contract) { c.Until = until }))
	default:
		return id(e.EndContract(contract))
	}
}

func TestNoChangeToOneTermAltersAnother(t *testing.T) {
	catalog, changes := NewCatalog(BuiltInPlans()...), 0
	for seed := range 400 {
		d, before := seeded(seed), &tiersv1.Account{}
		for step := range int64(30) {
			edit := &Edit{ID: "acme", Account: proto.CloneOf(before), Catalog: catalog, Now: 2 + step/3}
			id, err := randomChange(d, edit)
			if err != nil {
				require.True(t, slices.ContainsFunc([]error{ErrInvalid, ErrNotFound, ErrRefused, ErrResent}, func(kind error) bool { return errors.Is(err, kind) }), err)
				continue
			}
			old, next := termsByID(before), termsByID(edit.Account)
			delete(old, id)
			delete(next, id)
			require.Len(t, next, len(old), "seed %d, step %d", seed, step)
			for other := range old {
				require.True(t, proto.Equal(old[other], next[other]), "seed %d, step %d", seed, step)
			}
			requireTrueNotices(t, edit, before, fmt.Sprintf("seed %d, step %d", seed, step))
			before, changes = edit.Account, changes+1
		}
	}
	require.Greater(t, changes, 5000)
}

// requireTrueNotices compares the notices with the limits at every second.
func requireTrueNotices(t *testing.T, edit *Edit, before *tiersv1.Account, where string) {
	var lowered, differs bool
	for second := edit.Now; second < horizon+2; second++ {
		_, was := naiveAt(before, second)
		_, is := naiveAt(edit.Account, second)
		lowered, differs = lowered || lowers(was, is), differs || !slices.Equal(was, is)
	}
	notices := edit.Catalog.Notices(before, edit.Account, edit.Now)
	says := func(kind NoticeKind) bool {
		return slices.ContainsFunc(notices, func(notice Notice) bool { return notice.Kind == kind })
	}
	require.False(t, lowered && !says(Lowers), "a cut went unmentioned at %s", where)
	require.False(t, differs && says(NoEffect) || !differs && says(Lowers), "%s: %v", where, notices)
}

func TestNotices(t *testing.T) {
	const march11, march21 = "2027-03-11T12:00:00Z", "2027-03-21T12:00:00Z"
	for name, test := range map[string]struct {
		change func(e *Edit, contract string)
		want   []string
	}{
		"a raise": {func(e *Edit, _ string) { must(e.AddContract(contractOf(900, 0, e.in(5)))) }, nil},
		"a note": {func(e *Edit, id string) {
			must(e.EditContract(id, func(c *tiersv1.Contract) { c.Note = "signed" }))
		}, nil},
		"a throttle": {
			func(e *Edit, _ string) { must(e.AddContract(contractOf(100, 0, e.in(10)))) },
			[]string{"This lowers the limits now, until " + march11 + ": 500 to 100 a minute."},
		},
		"a smaller renewal": {
			func(e *Edit, _ string) { must(e.AddContract(contractOf(300, e.in(10), 0))) },
			[]string{"This lowers the limits from " + march11 + ": 500 to 300 a minute."},
		},
		"a better plan to fall back on": {func(e *Edit, _ string) {
			e.Catalog = e.Catalog.WithPlan("scale", &Plan{Name: "scale", Limits: quota.RequestLimits(200, 9000, 90_000), Rank: 50})
			must(e.Subscribe(&tiersv1.Subscription{Plan: "scale"}))
		}, nil},
		"a boost that outlasts the contract": {func(e *Edit, _ string) {
			must(e.AddContract(&tiersv1.Contract{Boost: true, Limits: contractOf(100, 0, 0).Limits, Until: e.in(20)}))
		}, nil},
		"a late renewal": {
			func(e *Edit, _ string) { must(e.AddContract(contractOf(500, e.in(20), 0))) },
			[]string{"This leaves a gap with no contract from " + march11 + ", until " + march21 + "."},
		},
		"a contract beneath another": {
			func(e *Edit, _ string) { must(e.AddContract(contractOf(900, e.in(-5), e.in(5)))) },
			[]string{"This has no effect on the limits at any time from now on."},
		},
	} {
		e := newEdit()
		must(e.Subscribe(&tiersv1.Subscription{Plan: "growth"}))
		id := must(e.AddContract(contractOf(500, 0, e.in(10)))).Id
		before := proto.CloneOf(e.Account)
		test.change(e, id)
		var messages []string
		for _, notice := range e.Catalog.Notices(before, e.Account, e.Now) {
			messages = append(messages, notice.Message)
		}
		require.Equal(t, test.want, messages, name)
	}
}

func TestBoostDoesNotHideASmallerRenewal(t *testing.T) {
	e := newEdit()
	id := must(e.AddContract(contractOf(500, 0, e.in(10)))).Id
	must(e.AddContract(&tiersv1.Contract{Boost: true, Limits: contractOf(900, 0, 0).Limits, Until: e.in(20)}))
	before := proto.CloneOf(e.Account)
	must(e.RenewContract(id, false, func(c *tiersv1.Contract) { c.Until, c.Limits.Minute = e.in(30), 400 }))
	notices := e.Catalog.Notices(before, e.Account, e.Now)
	require.Len(t, notices, 1)
	require.Contains(t, notices[0].Message, "500 to 400 a minute")
}

func TestPlanSentAgainWithItsFirstDateChangesNothing(t *testing.T) {
	e := newEdit()
	date := must(ParseTime("2027-03-01", epoch())).Unix()
	first := must(e.Subscribe(&tiersv1.Subscription{Plan: "growth", From: date}))
	e.Now = e.in(30)
	require.Same(t, first, must(e.Subscribe(&tiersv1.Subscription{Plan: "growth", From: date})))
	require.Len(t, e.Account.Subscriptions, 1)
}

func TestTodaysDateMeansNow(t *testing.T) {
	e := newEdit()
	must(e.AddContract(contractOf(500, 0, 0)))
	e.Now += 60
	midnight := must(ParseTime("2027-03-01", epoch())).Unix()
	require.Equal(t, e.Now, must(e.AddContract(contractOf(900, midnight, 0))).From)
	require.EqualValues(t, 900, e.perMinute(0))
}

func TestAPlanBoughtDuringATrialAppliesIfItIsHigher(t *testing.T) {
	e := newEdit()
	e.Catalog = e.Catalog.WithPlan("scale", &Plan{Name: "scale", Limits: quota.RequestLimits(200, 9000, 90_000), Rank: 50})
	must(e.Subscribe(&tiersv1.Subscription{Plan: "growth", Trial: true, Until: e.in(14)}))
	must(e.Subscribe(&tiersv1.Subscription{Plan: "launch", From: e.in(1)}))
	must(e.Subscribe(&tiersv1.Subscription{Plan: "scale", From: e.in(3)}))
	require.Equal(t, []int64{50, 50, 200}, []int64{e.perMinute(0), e.perMinute(2), e.perMinute(4)})
}

func TestUnsubscribingInTheSecondOfAMoveEndsTheProduct(t *testing.T) {
	e := newEdit()
	must(e.Subscribe(&tiersv1.Subscription{Plan: "enterprise"}))
	must(e.Subscribe(&tiersv1.Subscription{Plan: "growth"}))
	require.NoError(t, e.Unsubscribe("Listings"))
	require.EqualValues(t, 10, e.perMinute(0))
	must(e.Subscribe(&tiersv1.Subscription{Plan: "growth"}))
	require.EqualValues(t, 50, e.perMinute(0))
}

func TestAMoveFromFormat1SurvivesAResendAndCanBeCancelled(t *testing.T) {
	e := newEdit()
	subscribeAsFormat1(e.Account, &tiersv1.Subscription{Product: "listings", Plan: "growth"})
	subscribeAsFormat1(e.Account, &tiersv1.Subscription{Product: "listings", Plan: "launch", From: e.in(9)})
	migrate.Format1Subscriptions(e.ID, e.Account.Subscriptions)
	before := proto.CloneOf(e.Account)
	must(e.Subscribe(&tiersv1.Subscription{Plan: "growth"}))
	require.True(t, proto.Equal(before, e.Account))
	must(e.EndSubscription(e.Account.Subscriptions[1].Id))
	require.EqualValues(t, 50, e.perMinute(10))
}

func TestRenewRefusesWhatWouldOverlap(t *testing.T) {
	e := newEdit()
	renew := func(id string, days int64) error {
		return errOf(e.RenewContract(id, false, func(c *tiersv1.Contract) { c.Until = e.in(days) }))
	}
	first := must(e.AddContract(contractOf(500, 0, e.in(10))))
	require.NoError(t, renew(first.Id, 100))
	require.True(t, Renewed(e.Account, first))
	require.ErrorIs(t, renew(first.Id, 100), ErrResent)
	require.ErrorContains(t, renew(first.Id, 200), "already follows")
	require.ErrorContains(t, renew(must(e.AddContract(contractOf(1, e.in(300), 0))).Id, 400), "has no end")
	require.ErrorContains(t, renew(first.Id, 5), "not after the start")
}

func TestExpiredKeysMakeRoom(t *testing.T) {
	e := newEdit()
	for i := range MaxKeys + 100 {
		_, key := NewKey(fmt.Sprint(i))
		key.Until, e.Now, e.Horizon = e.in(2), e.in(1), e.in(1)
		require.NoError(t, e.AddKey(key))
		TakeRevokedKeys(e.Account)
	}
	require.NotNil(t, Find(e.Account.Keys, fmt.Sprint(MaxKeys+99)))
}

func TestNewPlansAreRankedByTheirLimits(t *testing.T) {
	catalog := NewCatalog(BuiltInPlans()...)
	for name, limits := range map[string]quota.Limits{
		"free": quota.RequestLimits(2, quota.Unlimited, quota.Unlimited), "bursty": quota.RequestLimits(1000, 1000, 1000),
		"team": quota.RequestLimits(20, 1200, 14_400), "plus": quota.RequestLimits(30, 1800, 20_000),
		"scale": quota.RequestLimits(200, 12_000, 144_000), "tiny": quota.RequestLimits(1, 1, 1),
	} {
		catalog = catalog.WithPlan(name, new(Checker).Plan(name, limits, nil, catalog))
	}
	var names []string
	for _, plan := range catalog.RankedPlans() {
		names = append(names, plan.Name)
	}
	require.Equal(t, []string{"tiny", "sandbox", "bursty", "free", "launch", "team", "plus", "growth", "enterprise", "scale"}, names)
}
