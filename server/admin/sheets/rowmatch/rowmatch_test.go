package rowmatch

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
)

const (
	day   = 24 * 60 * 60
	today = 20_000 * day
)

// history is one account under random imports and edits by hand. Its values come
// from small sets, so that rows often resemble each other.
type history struct {
	*rand.Rand
	account *tiersv1.Account
	catalog *tiers.Catalog
	now     int64
	file    []Row
	columns Columns
	options Options
}

func pick[T any](h *history, choices ...T) T { return choices[h.IntN(len(choices))] }

func (h *history) randomRow() Row {
	row := Row{Term: Term{
		IsContract: h.IntN(3) > 0, IsTrialOrBoost: h.IntN(5) == 0, Note: pick(h, "", "", "a", "b"),
		From: pick[int64](h, 0, 0, today-9*day, today, today+3*day), Until: pick[int64](h, 0, today-day, today+2*day, today+9*day, today+30*day),
	}}
	if row.IsContract {
		row.Limits, row.GivesBasicLimit = quota.RequestLimits(pick[int64](h, 1, 2, 3), 100, pick[int64](h, 1000, 1000, 2000)), true
		tokens := quota.Limit{Meter: "tokens", Window: quota.Month, Amount: pick[int64](h, 5, 6)}
		switch h.IntN(6) {
		case 0:
			row.Limits, row.GivesBasicLimit = quota.Limits{tokens}, false
		case 1:
			row.Limits, row.Overages = row.Limits.With(tokens), quota.Limits{tokens}
		}
	} else {
		row.Product, row.Plan = pick(h, "listings", "listings", "social"), pick(h, "launch", "growth")
	}
	terms := storedTerms(h.account)
	if h.IntN(6) == 0 {
		row.ID = pick(h, append(terms, storedTerm{Term: Term{ID: "own"}})...).ID
	}
	return row
}

// editFile changes the file as a person would between two imports.
func (h *history) editFile() {
	h.file = slices.Clone(h.file)
	for range 1 + h.IntN(2) {
		other := h.randomRow()
		if len(h.file) == 0 || h.IntN(3) == 0 {
			h.file = append(h.file, other)
			if other.IsContract && h.IntN(3) == 0 {
				h.file[len(h.file)-1].Paired = true
				h.file = append(h.file, Row{Term: Term{Entitlement: Entitlement{Product: "listings", Plan: "growth"}}, Paired: true})
			}
			continue
		}
		i := h.IntN(len(h.file))
		switch h.IntN(5) {
		case 0:
			h.file = slices.Delete(h.file, i, i+1)
		case 1:
			h.file[i].From = other.From
		case 2:
			h.file[i].Until = other.Until
		case 3:
			h.file[i].Note = other.Note
		default:
			h.file[i].IsContract, h.file[i].Entitlement, h.file[i].GivesBasicLimit, h.file[i].Overages = other.IsContract, other.Entitlement, other.GivesBasicLimit, other.Overages
		}
	}
	// The caller of Apply refuses an id that is given twice.
	seen := map[string]bool{}
	h.file = slices.DeleteFunc(h.file, func(r Row) bool {
		defer func() { seen[r.ID] = r.ID != "" }()
		return seen[r.ID]
	})
	h.options = Options{Source: pick(h, "", "git", "git", "crm"), Place: func(int32) string { return "a row" }}
	h.options.Prune = h.options.Source != "" && h.IntN(2) == 0
	h.options.Exact = h.options.Prune && h.IntN(2) == 0
	h.columns = Columns{}
	if h.IntN(4) > 0 {
		h.columns = Columns{InSheet: true, NoFrom: h.IntN(6) == 0, NoUntil: h.IntN(6) == 0, NoNote: h.IntN(6) == 0}
	}
}

// rows are the file's rows as its present columns show them.
func (h *history) rows() []Row {
	rows := slices.Clone(h.file)
	for i := range rows {
		r := &rows[i]
		r.Columns, r.Paired, r.GivesProduct, r.GivesKind = h.columns, r.Paired && h.columns.InSheet, true, r.IsTrialOrBoost
		if h.columns.NoFrom {
			r.From = 0
		}
		if h.columns.NoUntil {
			r.Until = 0
		}
		if h.columns.NoNote {
			r.Note = ""
		}
	}
	return rows
}

func (h *history) edit() *tiers.Edit {
	return &tiers.Edit{ID: "acme", Account: proto.CloneOf(h.account), Catalog: h.catalog, Now: h.now}
}

func (h *history) editByHand() {
	edit, row := h.edit(), h.randomRow()
	row.ID = ""
	id := pick(h, append(storedTerms(h.account), storedTerm{})...).ID
	var err error
	switch choice := h.IntN(4); {
	case choice == 0 && row.IsContract:
		row.Term = row.completedFrom(Term{IsTrialOrBoost: row.IsTrialOrBoost})
		_, err = edit.AddContract(row.intoContract(&tiersv1.Contract{}))
	case choice == 0:
		_, err = edit.Subscribe(row.intoSubscription(&tiersv1.Subscription{}))
	case choice == 1:
		_, err = edit.EditContract(id, func(c *tiersv1.Contract) {
			c.Until = row.Until
			tiers.SetContractLimits(c, tiers.ContractLimits(c).With(quota.Limit{Meter: quota.Requests, Window: quota.Minute, Amount: 9}))
		})
	case row.IsContract:
		_, err = edit.EndContract(id)
	default:
		_, err = edit.EndSubscription(id)
	}
	if err == nil {
		h.account = edit.Account
	}
}

func (h *history) imported() (*tiersv1.Account, error) {
	edit := h.edit()
	Apply(edit, h.rows(), nil, h.options)
	return edit.Account, edit.Check.Err()
}

func TestImportingTwiceEqualsImportingOnce(t *testing.T) {
	var accepted int
	for seed := range uint64(1000) {
		h := &history{Rand: rand.New(rand.NewPCG(seed, 0)), account: &tiersv1.Account{}, catalog: tiers.NewCatalog(tiers.BuiltInPlans()...), now: today + 3600}
		for range 10 {
			lastFile := h.file
			h.editFile()
			once, err := h.imported()
			if err != nil {
				h.file = lastFile
				continue
			}
			accepted++
			for _, term := range storedTerms(h.account) {
				if term.origin == tiersv1.Origin_ORIGIN_HAND && !slices.ContainsFunc(h.file, func(r Row) bool { return r.ID == term.ID }) {
					after, _ := findTerm(once, term.ID)
					require.Equal(t, term, after, "seed %d: a term made by hand changed, with no row that names it", seed)
				}
			}
			for _, term := range storedTerms(once) {
				require.True(t, term.From < tiers.EndOf(term.Until) || term.From == term.Until && term.From <= h.now, "seed %d: %+v ends before it starts", seed, term)
			}

			h.account = once
			for range h.IntN(3) {
				h.now += pick[int64](h, 0, 60, day)
				h.editByHand()
			}
			if h.options.Exact {
				// An exact import first undoes those edits.
				h.account, err = h.imported()
				require.NoError(t, err, "seed %d", seed)
			}
			twice, err := h.imported()
			require.NoError(t, err, "seed %d", seed)
			require.True(t, proto.Equal(h.account, twice), "seed %d: an unchanged file changed the account\nfile   %v %v\nbefore %v\nafter  %v", seed, h.options, h.rows(), h.account, twice)
		}
	}
	require.Greater(t, accepted, 2500)
}
