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
	account, largest := accountPath(customer(manyAccounts/2)), accountPath(addLargeAccount(b, r))
	for _, p := range [][2]string{
		{"Overview", "/"}, {"OverviewByDay", "/?window=day"}, {"Accounts", "/accounts"},
		{"SearchForTheLast", "/accounts?q=0999999"}, {"SearchWithoutMatch", "/accounts?q=customer-x"},
		{"Account", account}, {"LiveUsage", strings.Replace(account, "?", "/live?", 1)}, {"Contracts", "/contracts"}, {"Audit", "/audit"},
		{"Throttled", "/denied"}, {"LargeAccount", largest}, {"LargeAccountLive", strings.Replace(largest, "?", "/live?", 1)},
	} {
		timed(p[0], func() *page { return u.get(p[1]) })
	}
	form := u.get(account).follow("Edit")
	timed("Review", func() *page { return form.press(reviewButton, "per_minute", "999") })
}

// addLargeAccount adds an account with 50 contracts and 50 top-ups on 20 meters, and 50 keys that their own limits deny.
func addLargeAccount(b *testing.B, r *harness.Rlsd) string {
	const id = "large"
	for i := range 50 {
		limits := &adminv1.Limits{List: []*adminv1.Limit{{Meter: fmt.Sprint("meter", i%20), Window: "month", Amount: adminmsg.AmountValue(1000)}}}
		_, err := r.Admin().AddContract(b.Context(), &adminv1.AddContractRequest{Account: id, Limits: limits})
		require.NoError(b, err)
		_, err = r.Admin().TopUp(b.Context(), &adminv1.TopUpRequest{Account: id, Limits: limits})
		require.NoError(b, err)
		key, err := r.Admin().CreateKey(b.Context(), &adminv1.CreateKeyRequest{Account: id, Limits: &adminv1.Limits{PerDay: adminmsg.AmountValue(0)}})
		require.NoError(b, err)
		ask(b, r, 1, "rlsd.key="+key.Secret)
	}
	return id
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
