package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
)

const (
	// TicketHeader is the request header in which the gateway gives the API a ticket.
	TicketHeader = "X-Rlsd-Ticket"
	// CostHeader is the response header in which an API behind Envoy gives a request's true cost.
	CostHeader = "X-Rlsd-Cost"

	maxErrorBytes = 1 << 10
)

// Cost is what a request has used of each meter.
type Cost map[string]int64

// String is the value of CostHeader, such as "cents=6, tokens=812".
func (c Cost) String() string {
	var items []string
	for _, meter := range slices.Sorted(maps.Keys(c)) {
		items = append(items, fmt.Sprintf("%s=%d", meter, c[meter]))
	}
	return strings.Join(items, ", ")
}

// Reporter tells rlsd the true cost of requests. It is for an API that learns
// the cost only after it has sent its headers, or whose gateway is not Envoy.
type Reporter struct {
	// URL is that of rlsd's --http-listen, such as "http://rlsd:8083".
	URL string
	// Token is rlsd's gateway token, if it has one.
	Token string
	// Client sends the reports. The default is http.DefaultClient.
	Client *http.Client
}

// Report settles the request that was given a ticket. It does nothing if the ticket
// is empty, as it is for a request that reserved nothing. Repeating a report is safe.
//
// The work is done even if the client has hung up, so do not pass the request's own context.
func (r *Reporter) Report(ctx context.Context, ticket string, cost Cost) error {
	if ticket == "" || len(cost) == 0 {
		return nil
	}
	body, _ := json.Marshal(map[string]string{"ticket": ticket, "cost": cost.String()}) // Strings always encode.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(r.URL, "/")+"/cost", bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if r.Token != "" {
		request.Header.Set("X-Rlsd-Gateway-Token", r.Token)
	}
	response, err := cmp.Or(r.Client, http.DefaultClient).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNoContent {
		return nil
	}
	cause, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // The status is enough if the body is lost.
	return fmt.Errorf("rlsd did not take the cost: %s: %s", response.Status, bytes.TrimSpace(cause))
}
