package reports

import (
	"context"
	"slices"
	"strings"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
)

// Reset is a request to give back the usage of an account and of its API keys.
type Reset struct {
	reports Reports
	account string
	meter   string // empty for all
	windows counters.WindowSet
}

// NewReset checks a request.
func (r Reports) NewReset(request *adminv1.ResetUsageRequest) (_ Reset, err error) {
	reset := Reset{reports: r, account: counters.AccountKey(request.Account)}
	if err := tiers.CheckAccountID(request.Account); err != nil {
		return reset, err
	}
	if request.Window != "" {
		window, err := quota.ParseWindow(request.Window)
		if err != nil || window == quota.Concurrent {
			return reset, tiers.Invalid("window", "give second, minute, hour, day, month or year")
		}
		reset.windows = counters.WindowsOf(window)
	}
	if request.Meter != "" {
		if reset.meter, err = readMeter(request.Meter); err != nil {
			return reset, err
		}
		if meters := r.meters(reset.account); !slices.Contains(meters, reset.meter) {
			return reset, tiers.Invalid("meter", "the account has no usage of %q, and no limit names it; choose from %s", reset.meter, strings.Join(meters, ", "))
		}
	}
	return reset, nil
}

// Preview says what Apply would give back now.
func (r Reset) Preview(ctx context.Context) (*adminv1.ResetUsageResponse, error) {
	return r.run(ctx, counters.Look)
}

// Apply gives the usage back, and says how much that was.
func (r Reset) Apply(ctx context.Context) (*adminv1.ResetUsageResponse, error) {
	return r.run(ctx, counters.Reset)
}

func (r Reset) run(ctx context.Context, kind counters.Kind) (*adminv1.ResetUsageResponse, error) {
	all, chosen := r.reports.survey(r.account, r.reports.grant(r.account)), &survey{}
	for i, request := range all.Requests {
		// Requests in flight are not usage. Their slots are freed when they end.
		if first := request.Limits[0]; first.Window != quota.Concurrent && (r.meter == "" || first.Meter == r.meter) {
			request.Kind, request.Windows = kind, r.windows
			chosen.Requests, chosen.keys = append(chosen.Requests, request), append(chosen.keys, all.keys[i])
		}
	}
	response := &adminv1.ResetUsageResponse{}
	if len(chosen.Requests) == 0 {
		return response, nil // The meter's last limit was removed a moment ago.
	}
	if err := r.reports.Counters.Decide(ctx, &chosen.Call, r.reports.Now); err != nil {
		return nil, err
	}
	response.Cleared, response.ClearedKeys = chosen.byHolder(func(i int) []*adminv1.WindowUsage {
		return slices.DeleteFunc(chosen.windows(i, r.reports.Now), func(window *adminv1.WindowUsage) bool {
			return window.Used == 0 || !r.windows.Has(quota.WindowNamed(window.Window))
		})
	})
	return response, nil
}
