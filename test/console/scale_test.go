package console_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/test/harness"
)

const manyAccounts = 1_000_000

func customer(i int) string { return fmt.Sprintf("customer-%07d", i) }

// BenchmarkMillionAccounts times whole pages of a real rlsd whose accounts are
// all registered and all active. One in ten has a contract.
func BenchmarkMillionAccounts(b *testing.B) {
	r := harness.StartRlsd(b, harness.RlsdOptions{})
	registerCustomers(b, r)
	u := signedIn(b, r, harness.AdminToken)
	harness.AvoidHourBoundary(5 * time.Minute)
	activateCustomers(b, r)
	u.get("/").is(http.StatusOK, "1,000,000")

	timed := func(name string, load func() *page) {
		b.Run(name, func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				start := time.Now()
				status := load().status
				times = append(times, time.Since(start))
				require.Equal(b, http.StatusOK, status)
			}
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(times[len(times)-1].Seconds()*1000, "slowest-ms")
		})
	}
	account := accountPath(customer(manyAccounts / 2))
	for _, p := range [][2]string{
		{"Overview", "/"}, {"OverviewByDay", "/?window=day"}, {"Accounts", "/accounts"},
		{"SearchForTheLast", "/accounts?q=0999999"}, {"SearchWithoutMatch", "/accounts?q=customer-x"},
		{"Account", account}, {"LiveUsage", strings.Replace(account, "?", "/live?", 1)}, {"Contracts", "/contracts"}, {"Audit", "/audit"},
	} {
		timed(p[0], func() *page { return u.get(p[1]) })
	}
	form := u.get(account).follow("Edit")
	timed("Review", func() *page { return form.press(reviewButton, "per_minute", "999") })
}

func registerCustomers(b *testing.B, r *harness.Rlsd) {
	const perImport = 20_000
	limits := adminmsg.Limits(quota.RequestLimits(500, 30_000, 360_000))
	for first := 0; first < manyAccounts; first += perImport {
		state := &adminv1.State{}
		for i := first; i < first+perImport; i++ {
			account := &adminv1.Account{Id: customer(i), Subscriptions: []*adminv1.Subscription{{Product: "listings", Plan: "growth"}}}
			if i%10 == 0 {
				account.Contracts = []*adminv1.Contract{{Limits: limits, Until: timestamppb.New(time.Now().AddDate(0, 0, 1+i%365))}}
			}
			state.Accounts = append(state.Accounts, account)
		}
		result, err := r.Admin().Import(b.Context(), &adminv1.ImportRequest{State: state, MaxDifferences: 1})
		require.NoError(b, err)
		require.EqualValues(b, perImport, result.Created)
	}
}

func activateCustomers(b *testing.B, r *harness.Rlsd) {
	const callers = 64
	var calls errgroup.Group
	for first := range callers {
		calls.Go(func() error {
			for i := first; i < manyAccounts; i += callers {
				request := harness.Request(customer(i))
				request.HitsAddend = uint32(1 + i*7919%60) // Some are denied.
				if _, err := r.RateLimit().ShouldRateLimit(b.Context(), request); err != nil {
					return err
				}
			}
			return nil
		})
	}
	require.NoError(b, calls.Wait())
}
