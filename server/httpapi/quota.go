package httpapi

import (
	"net/http"

	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/limiter"
	"example.com/rlsd/tiers/rules"
)

type quotaReport struct {
	Account string `json:"account"`
	Plan    string `json:"plan"`
	// Windows are those of the account's requests.
	Windows []quotaWindow `json:"windows"`
	// Meters has the account's other meters, and Key has the limits of the key that asked, both by meter.
	Meters map[string][]quotaWindow `json:"meters,omitempty"`
	Key    map[string][]quotaWindow `json:"key,omitempty"`
}

// quotaWindow has null for the limit and the remainder of an unlimited window.
type quotaWindow struct {
	Window string `json:"window"`
	Limit  *int64 `json:"limit"`
	// Included is given where the limit has an overage on top of it.
	Included     *int64 `json:"included,omitempty"`
	Used         int64  `json:"used"`
	Remaining    *int64 `json:"remaining"`
	ResetSeconds int64  `json:"reset_seconds"`
}

// Quota shows customers their own limits and usage, at no cost. A bad key is
// charged as it is anywhere else, so that this is no place to guess keys.
func (a *API) Quota(w http.ResponseWriter, r *http.Request, _ []byte) error {
	x := a.borrow()
	defer a.exchanges.Put(x)
	x.call.Domain, x.call.Stage = []byte(domain), limiter.Inquiry
	facts := x.call.AddDescriptor()
	addCredentials(facts, r)
	add(facts, rules.AddressKey, a.trusted.clientAddress(r))
	add(facts, limiter.PathEntry, "")
	if err := a.decideForClient(w, r, x); err != nil {
		return err
	}
	if verdict := &x.call.Verdict; verdict.Outcome == limiter.Allowed {
		writeJSON(w, http.StatusOK, newQuotaReport(verdict))
	} else {
		writeAnswer(w, &x.answer)
	}
	return nil
}

func newQuotaReport(verdict *limiter.Verdict) *quotaReport {
	report := &quotaReport{
		Account: verdict.KeyOwner, Plan: verdict.Plan,
		Windows: []quotaWindow{}, Meters: map[string][]quotaWindow{}, Key: map[string][]quotaWindow{},
	}
	for _, limit := range verdict.Limits {
		row := quotaWindow{Window: limit.Window.String(), Used: limit.Used, ResetSeconds: limit.Reset}
		if limit.Limited() {
			row.Limit, row.Remaining = new(limit.Enforced()), new(limit.Remaining)
		}
		if limit.Overage > 0 {
			row.Included = new(limit.Amount)
		}
		switch {
		case limit.OfKey:
			report.Key[limit.Meter] = append(report.Key[limit.Meter], row)
		case limit.Meter == quota.Requests:
			report.Windows = append(report.Windows, row)
		case limit.Limited() || limit.Used > 0:
			// A meter with neither a limit nor usage is not shown. It may come from another customer's contract,
			// and its name is not this caller's business.
			report.Meters[limit.Meter] = append(report.Meters[limit.Meter], row)
		}
	}
	return report
}
