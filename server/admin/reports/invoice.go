package reports

import (
	"context"
	"encoding/csv"
	"errors"
	"iter"
	"slices"
	"strconv"
	"time"

	"example.com/rlsd/cluster/history"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/formula"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

// Accounts is what history needs to know of the accounts, with every edit that was made before the call.
func Accounts(ctx context.Context, from *store.Store) (history.Accounts, error) {
	state, err := from.Sync(ctx)
	return accounts{state}, err
}

type accounts struct{ state *store.State }

func (a accounts) IDs(from string) iter.Seq[string] { return a.state.AccountIDs(from) }

func (a accounts) At(account string, second int64) (string, quota.Limits, *quota.Calendar) {
	grant := a.state.Grant(account, second)
	return grant.Plan, grant.Limits, grant.Calendar
}

func (a accounts) AnnualMeters(account string, during quota.Period) (meters []string) {
	for second := during.Start; second < during.End; {
		grant := a.state.Grant(account, second)
		for _, limit := range grant.Limits {
			if limit.Window == quota.Year && !slices.Contains(meters, limit.Meter) {
				meters = append(meters, limit.Meter)
			}
		}
		second = grant.Until
	}
	return meters
}

func (r Reports) invoiceQuery(q history.Query) history.InvoiceQuery {
	return history.InvoiceQuery{Account: q.Account, Meter: q.Meter, First: q.First, Last: q.Last, Now: r.Now}
}

func (r Reports) eachInvoiceRow(ctx context.Context, q history.InvoiceQuery, visit func(history.InvoiceRow) error) error {
	accounts, err := Accounts(ctx, r.Store)
	if err != nil {
		return err
	}
	err = r.Counters.Archive().Invoice(ctx, r.Counters.Ledger(), accounts, q, visit)
	if deleted, found := errors.AsType[history.DeletedError](err); found {
		return tiers.Invalid("from", "%v", deleted)
	}
	return err
}

var errPageFull = errors.New("the page is full")

// invoicePage fills in a response. Its page token has an account, and how many of its rows have been listed.
func (r Reports) invoicePage(ctx context.Context, days history.Query, token string, size int, response *adminv1.GetUsageHistoryResponse) (err error) {
	q := r.invoiceQuery(days)
	var listed int
	if token != "" {
		if listed, q.From, err = readPageToken(token, strconv.Atoi); err != nil {
			return err
		}
	}
	var account string
	var ofAccount int
	err = r.eachInvoiceRow(ctx, q, func(row history.InvoiceRow) error {
		if row.Account != account {
			account, ofAccount = row.Account, 0
		}
		if len(response.Periods) == size {
			response.NextPageToken = pageToken(strconv.Itoa(ofAccount), account)
			return errPageFull
		}
		ofAccount++
		if account != q.From || ofAccount > listed {
			response.Periods = append(response.Periods, invoiceMessage(row))
		}
		return nil
	})
	if errors.Is(err, errPageFull) {
		return nil
	}
	return err
}

func invoiceMessage(row history.InvoiceRow) *adminv1.InvoiceRow {
	message := &adminv1.InvoiceRow{
		Account: accountName(row.Account), Meter: row.Meter, Window: row.Window.String(), From: timestamp(row.Start), Until: timestamp(row.End),
		Plan: row.Plan, Admitted: row.Admitted, Overage: row.Overage, ShadowDenied: row.ShadowDenied, Incomplete: row.Incomplete,
	}
	if row.HasTerms {
		message.Included = adminmsg.AmountValue(row.Included)
	}
	return message
}

func (r Reports) writeInvoice(ctx context.Context, q history.Query, out *csv.Writer) error {
	cells := []string{"account", "meter", "from", "until", "plan", "included", "admitted", "overage", "shadow_denied"}
	if err := out.Write(cells); err != nil {
		return err
	}
	moment := func(second int64) string { return time.Unix(second, 0).UTC().Format(time.RFC3339) }
	return r.eachInvoiceRow(ctx, r.invoiceQuery(q), func(row history.InvoiceRow) error {
		var included string
		if row.HasTerms {
			included = quota.FormatAmount(row.Included)
		}
		cells = append(cells[:0], formula.Guard(accountName(row.Account)), row.Meter, moment(row.Start), moment(row.End),
			formula.Guard(row.Plan), included, number(row.Admitted), number(row.Overage), number(row.ShadowDenied))
		if row.Incomplete {
			// No column could say that the three figures are too low, so they are left empty.
			clear(cells[len(cells)-3:])
		}
		return out.Write(cells)
	})
}
