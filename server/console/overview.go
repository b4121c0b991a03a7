package console

import (
	"context"
	"net/http"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/console/view"
)

const (
	overviewRows      = 8
	endingSoonSeconds = 30 * 24 * 60 * 60
	// An account is often at a limit if it was denied on so many of so many recent days.
	oftenLimitedDays, recentDays = 3, 7
)

type overviewPage struct {
	At      *timestamppb.Timestamp
	Window  string
	Windows []string
	Busiest []busyAccount

	ThrottledNow, ThrottledToday, Shadowed *adminv1.TopUsageResponse
	// OftenLimited is nil while the history cannot be read.
	OftenLimited *adminv1.ListOftenLimitedResponse

	// Contracts are the first of those that end soon.
	Contracts     []*adminv1.ListedContract
	MoreContracts bool

	Cluster  *adminv1.GetClusterStatusResponse
	Settings *adminv1.GetSettingsResponse
}

type busyAccount struct {
	*adminv1.RankedAccount
	Gauge view.Gauge
}

func showOverview(v *visit) error {
	page, chosen := overviewPage{At: timestamppb.New(v.now())}, quota.Minute
	for window := quota.Minute; window <= quota.Month; window++ {
		page.Windows = append(page.Windows, window.String())
		if v.value("window") == window.String() {
			chosen = window
		}
	}
	page.Window = chosen.String()

	// Each ranking reads every counter, so they run side by side.
	calls, ctx := errgroup.WithContext(v.ctx)
	rank := func(by adminv1.Ranking, into **adminv1.TopUsageResponse) {
		calls.Go(func() (err error) {
			*into, err = v.api.TopUsage(ctx, &adminv1.TopUsageRequest{By: by, Count: overviewRows})
			return err
		})
	}
	var busiest *adminv1.TopUsageResponse
	rank(map[quota.Window]adminv1.Ranking{
		quota.Minute: adminv1.Ranking_RANKING_MINUTE, quota.Hour: adminv1.Ranking_RANKING_HOUR,
		quota.Day: adminv1.Ranking_RANKING_DAY, quota.Month: adminv1.Ranking_RANKING_MONTH,
	}[chosen], &busiest)
	rank(adminv1.Ranking_RANKING_THROTTLED, &page.ThrottledNow)
	rank(adminv1.Ranking_RANKING_DENIED, &page.ThrottledToday)
	rank(adminv1.Ranking_RANKING_SHADOW_DENIED, &page.Shadowed)
	calls.Go(func() error {
		ctx, cancel := context.WithTimeout(ctx, etcdPatience)
		defer cancel()
		// The overview matters most while etcd is away, so it does without the history.
		page.OftenLimited, _ = v.api.ListOftenLimited(ctx, &adminv1.ListOftenLimitedRequest{Days: recentDays, MinDays: oftenLimitedDays, Count: overviewRows})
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
	for _, account := range busiest.Accounts {
		page.Busiest = append(page.Busiest, busyAccount{account, view.NewGauge(chosen, account.Used, account.Limits)})
	}
	return v.render(http.StatusOK, "overview", "Overview", page)
}
