package console

import (
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/meter"
)

const (
	overviewRows      = 8
	endingSoonSeconds = 30 * 24 * 60 * 60
)

type overviewPage struct {
	At        *timestamppb.Timestamp
	Window    string
	Windows   []string
	Busiest   []busyAccount
	Throttled []*adminv1.RankedAccount
	Ending    *adminv1.ListContractsResponse
	Cluster   *adminv1.GetClusterStatusResponse
	Settings  *adminv1.GetSettingsResponse
}

type busyAccount struct {
	*adminv1.RankedAccount
	Gauge gauge
}

func showOverview(v *visit) error {
	page, chosen := overviewPage{At: timestamppb.New(time.Now())}, meter.Minute
	for window := meter.Minute; window <= meter.Day; window++ {
		page.Windows = append(page.Windows, window.String())
		if v.value("window") == window.String() {
			chosen = window
		}
	}
	page.Window = chosen.String()

	// Each ranking reads every counter, so they run side by side.
	calls, ctx := errgroup.WithContext(v.ctx)
	calls.Go(func() error {
		by := [3]adminv1.Ranking{adminv1.Ranking_RANKING_MINUTE, adminv1.Ranking_RANKING_HOUR, adminv1.Ranking_RANKING_DAY}[chosen-meter.Minute]
		top, err := v.api.TopUsage(ctx, &adminv1.TopUsageRequest{By: by, Count: overviewRows})
		for _, account := range top.GetAccounts() {
			page.Busiest = append(page.Busiest, busyAccount{account, gauges(account.Used, account.Limits)[chosen-meter.Minute]})
		}
		return err
	})
	calls.Go(func() error {
		top, err := v.api.TopUsage(ctx, &adminv1.TopUsageRequest{By: adminv1.Ranking_RANKING_DENIED, Count: overviewRows})
		page.Throttled = top.GetAccounts()
		return err
	})
	calls.Go(func() (err error) {
		page.Ending, err = v.api.ListContracts(ctx, &adminv1.ListContractsRequest{EndingWithinSeconds: endingSoonSeconds, PageSize: overviewRows})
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
