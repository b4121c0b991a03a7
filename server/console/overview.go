package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/console/view"
)

const (
	overviewRows      = 8
	endingSoonSeconds = 30 * quota.DaySeconds
	// An account counts as often limited if it was denied on at least oftenLimitedDays of the last recentDays.
	oftenLimitedDays, recentDays = 3, 7
)

type overviewPage struct {
	At      *timestamppb.Timestamp
	Busiest busiest

	Throttled, DeniedToday, Shadowed ranking
	OftenLimited                     fromEtcd[*adminv1.ListOftenLimitedResponse]

	// Contracts are the first of those that end soon.
	Contracts     []*adminv1.ListedContract
	MoreContracts bool

	Cluster  *adminv1.GetClusterStatusResponse
	Settings *adminv1.GetSettingsResponse
}

// busiest ranks the accounts by a Meter and a Window, chosen from Meters and Windows.
type busiest struct {
	Meter    string
	Window   quota.Window
	Meters   []string
	Windows  []quota.Window
	Accounts []busyAccount
}

type busyAccount struct {
	*adminv1.RankedAccount
	Gauge view.Gauge
}

// ranking is a page of the accounts that were denied.
type ranking struct {
	*adminv1.TopUsageResponse
	// By is "throttled", "denied" or "shadow_denied".
	By    string
	Pager pager
}

func rankingNamed(name string) adminv1.Ranking {
	return adminv1.Ranking(adminv1.Ranking_value["RANKING_"+strings.ToUpper(name)])
}

func (r *ranking) read(ctx context.Context, v *visit, by string, count int32, pageToken string) (err error) {
	r.By = by
	r.TopUsageResponse, err = v.api.TopUsage(ctx, &adminv1.TopUsageRequest{By: rankingNamed(by), Count: count, PageToken: pageToken})
	return err
}

func showOverview(v *visit) error {
	if v.user.Account != nil {
		return v.redirect(link("/account", "id", v.user.GetAccount()))
	}
	page := overviewPage{At: timestamppb.New(v.now())}
	// Each ranking goes through all the accounts, so they run side by side.
	calls, ctx := errgroup.WithContext(v.ctx)
	calls.Go(func() error { return page.Busiest.read(ctx, v) })
	for by, into := range map[string]*ranking{"throttled": &page.Throttled, "denied": &page.DeniedToday, "shadow_denied": &page.Shadowed} {
		calls.Go(func() error { return into.read(ctx, v, by, overviewRows, "") })
	}
	calls.Go(func() error {
		page.OftenLimited.read(ctx, func(ctx context.Context) (*adminv1.ListOftenLimitedResponse, error) {
			return v.api.ListOftenLimited(ctx, &adminv1.ListOftenLimitedRequest{Days: recentDays, MinDays: oftenLimitedDays, Count: overviewRows})
		})
		return nil
	})
	calls.Go(func() error {
		ending, err := v.api.ListContracts(ctx, &adminv1.ListContractsRequest{EndingWithinSeconds: endingSoonSeconds, PageSize: overviewRows})
		page.Contracts, page.MoreContracts = ending.GetContracts(), ending.GetNextPageToken() != ""
		return err
	})
	calls.Go(func() (err error) {
		page.Cluster, err = v.api.GetClusterStatus(ctx, &adminv1.GetClusterStatusRequest{})
		return err
	})
	calls.Go(func() (err error) {
		page.Settings, err = v.api.GetSettings(ctx, &adminv1.GetSettingsRequest{})
		return err
	})
	if err := calls.Wait(); err != nil {
		return err
	}
	return v.render(http.StatusOK, "overview", "Overview", page)
}

func (b *busiest) read(ctx context.Context, v *visit) error {
	plans, err := v.api.ListPlans(ctx, &adminv1.ListPlansRequest{})
	if err != nil {
		return err
	}
	b.Meter, b.Meters = cmp.Or(v.value("meter"), quota.Requests), plans.Meters
	b.Window, b.Windows = quota.WindowNamed(v.value("window")), []quota.Window{quota.Minute, quota.Hour, quota.Day, quota.Month}
	if !slices.Contains(b.Windows, b.Window) {
		b.Window = quota.Minute
	}
	top, err := v.api.TopUsage(ctx, &adminv1.TopUsageRequest{By: rankingNamed(b.Window.String()), Meter: b.Meter, Count: overviewRows})
	for _, account := range top.GetAccounts() {
		b.Accounts = append(b.Accounts, busyAccount{account, view.RankedGauge(account, b.Meter, b.Window)})
	}
	return err
}

// showDenied lists all of a ranking that the overview shows the top of.
func showDenied(v *visit) error {
	titles := map[string]string{"throttled": "Throttled lately", "denied": "Most denied today", "shadow_denied": "Over a limit in shadow mode today"}
	by := cmp.Or(v.value("by"), "throttled")
	if titles[by] == "" {
		return refusal{http.StatusNotFound, "there is no such ranking"}
	}
	var page ranking
	if err := page.read(v.ctx, v, by, listRows, v.value("page")); err != nil {
		return err
	}
	page.Pager = v.pager(page.NextPageToken, "by", by)
	return v.render(http.StatusOK, "denied", titles[by], page)
}
