package httpapi

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"example.com/rlsd/server/answer"
	"example.com/rlsd/server/limiter"
)

// Cost takes a request's true cost from the API itself. That is for an API that streams its answer, and
// for one behind a gateway that makes no second call. The request keeps its slots, which the gateway frees.
func (a *API) Cost(w http.ResponseWriter, r *http.Request, body []byte) error {
	report := struct {
		Ticket string `json:"ticket"`
		Cost   string `json:"cost"`
	}{r.Header.Get(answer.TicketHeader), strings.Join(r.Header.Values(answer.CostHeader), ",")}
	const form = `send {"ticket": "...", "cost": "tokens=812"}, or the headers X-Rlsd-Ticket and X-Rlsd-Cost`
	if len(bytes.TrimSpace(body)) > 0 && json.Unmarshal(body, &report) != nil {
		return fmt.Errorf("%w: the body is not a report in JSON; %s", limiter.ErrInvalid, form)
	}
	if report.Ticket == "" || report.Cost == "" {
		return fmt.Errorf("%w: the ticket or the cost is missing; %s", limiter.ErrInvalid, form)
	}

	x := a.borrow()
	defer a.exchanges.Put(x)
	x.call.Domain = []byte(domain)
	d := x.call.AddDescriptor()
	add(d, limiter.TicketEntry, report.Ticket)
	add(d, limiter.CostEntry, report.Cost)
	add(d, limiter.EndedEntry, "false")
	if err := a.limiter.Decide(r.Context(), &x.call); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
