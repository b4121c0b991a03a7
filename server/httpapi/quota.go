package httpapi

import (
	"net/http"

	"example.com/rlsd/server/limiter"
)

type quotaReport struct {
	Account string        `json:"account"`
	Plan    string        `json:"plan"`
	Windows []quotaWindow `json:"windows"`
}

// quotaWindow has null for the limit and the remainder of an unlimited window.
type quotaWindow struct {
	Window       string `json:"window"`
	Limit        *int64 `json:"limit"`
	Used         int64  `json:"used"`
	Remaining    *int64 `json:"remaining"`
	ResetSeconds int64  `json:"reset_seconds"`
}

// Quota shows customers their own limits and usage, at no cost. A bad key is
// charged as it is anywhere else, so that this is no place to guess keys.
func (a *API) Quota(w http.ResponseWriter, r *http.Request, _ []byte) error {
	x := a.borrow()
	defer a.exchanges.Put(x)
	a.describeClient(&x.call, r)
	x.call.Stage = limiter.Inquiry
	if err := a.decideForClient(w, r, x); err != nil {
		return err
	}
	verdict := &x.call.Verdict
	if verdict.Outcome != limiter.Allowed {
		writeAnswer(w, &x.answer)
		return nil
	}
	report := quotaReport{Account: verdict.KeyOwner, Plan: verdict.Plan, Windows: []quotaWindow{}}
	for _, window := range verdict.Windows {
		row := quotaWindow{Window: window.Span.String(), Used: window.Used, ResetSeconds: window.Reset}
		if window.Limited() {
			row.Limit, row.Remaining = &window.Limit, &window.Remaining
		}
		report.Windows = append(report.Windows, row)
	}
	writeJSON(w, http.StatusOK, report)
	return nil
}
