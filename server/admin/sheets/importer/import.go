// Package importer is the last step of an import: it checks a state and writes it to
// the store. It also exports the store's state. Package fileformat reads the files
// before this, and package rowmatch decides what their rows do to an account's terms.
package importer

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	auditv1 "example.com/rlsd/gen/rlsd/audit/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/audit"
	"example.com/rlsd/tiers/store"
)

// largeImport is the number of records from which the audit trail indexes an import by batch.
const largeImport = 2000

// patch is what an import says about one record.
type patch interface {
	// record names the record, and gives its version in a state.
	record(*store.State) record
	// stage adds to the transaction whatever the record needs, if anything.
	stage(*store.Tx, *tiers.Checker) effect
}

// These are the kinds of record, as a Difference names them.
const (
	accountKind  = "account"
	keyKind      = "key"
	planKind     = "plan"
	rulesKind    = "rules"
	settingsKind = "settings"
	tokenKind    = "token"
)

type record struct {
	kind, name string
	version    int64
}

// effect is what staging a patch did beyond its audit entry.
type effect struct {
	// zone is the time zone that the account then has, or nil for UTC.
	zone *string
	// explain gives the notices. It is only called for a review, and may be nil.
	explain func() []tiers.Notice
	// account is the account as it will be, if the record is one.
	account *tiersv1.Account
	// creates is set for a new account that a review has left out of the transaction.
	creates bool
	removes bool
	// endsBatch is set if a later patch could write the same etcd key.
	endsBatch bool
}

// pendingPatch is a patch that changes something, with its record's version at the check.
type pendingPatch struct {
	patch
	version int64
}

// Options are what an import needs from the service around it.
type Options struct {
	// Progress is called after each transaction, and its error stops the import.
	Progress func(done, total int) error
	// AccountKey names the descriptor entry that holds an account, for imported rules.
	AccountKey string
	// CheckDomain refuses a domain whose rules come from elsewhere than etcd.
	CheckDomain func(name string) error
}

// Import checks a whole state and then writes it, many records to a transaction. Each
// transaction starts from the records as they are then, so other writers lose nothing meanwhile.
func Import(ctx context.Context, s *store.Store, request *adminv1.ImportRequest, options Options) (*adminv1.ImportResponse, error) {
	// A dry run needs no special role. It writes nothing, and its answer shows no more than the audit trail would.
	need := func(role tiers.Role, purpose string, applies bool) error {
		if !applies || request.GetDryRun() {
			return nil
		}
		return tiers.CallerOf(ctx).Need(role, purpose)
	}
	in, err := newInput(request)
	if err := cmp.Or(need(tiers.Editor, "an import", true), need(tiers.Admin, "importing tokens", len(request.GetState().GetTokens()) > 0), err); err != nil {
		return nil, err
	}
	state, err := s.Sync(ctx)
	if err != nil {
		return nil, err
	}
	r := newReview(ctx, request, state, s.Now().Unix())
	catalog, changedRules := r.catalog(in), r.changedRules(in)
	// Rules are costly to parse, so the role comes first.
	if err := need(tiers.Admin, "an import that changes plans, rules, tokens or settings", len(catalog)+len(changedRules)+len(r.leavingPlans) > 0); err != nil {
		return nil, err
	}
	catalog = append(catalog, r.rules(in, changedRules, options)...)
	accounts, revocations := r.accounts(in)
	removals := r.planRemovals(in)
	response := r.finish()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case r.check.Failed():
		slices.SortStableFunc(r.check.Faults, func(a, b tiers.Fault) int { return cmp.Compare(a.Line, b.Line) })
		return &adminv1.ImportResponse{Problems: adminmsg.Problems(r.check.Faults)}, nil
	case request.GetDryRun():
		return response, nil
	case r.isStale():
		return nil, errStale()
	}
	in.isWriting = true
	w := &writer{store: s, request: request, options: options}
	// A plan is written before the accounts that move to it, and removed after those that leave it.
	if err := w.write(ctx, catalog, accounts, revocations, removals); err != nil {
		return nil, err
	}
	response.ImportId = w.trail.ID()
	return response, nil
}

func errStale() error {
	return tiers.Fail(tiers.ErrStale, "records in this import were changed since it was reviewed; review it again")
}

// writer commits an import's patches.
type writer struct {
	store       *store.Store
	request     *adminv1.ImportRequest
	options     Options
	trail       *audit.Import
	done, total int
}

func (w *writer) write(ctx context.Context, phases ...[]pendingPatch) (err error) {
	summary := &auditv1.ImportSummary{Source: w.request.GetSource(), FileName: w.request.GetFileName()}
	w.trail, err = w.store.Trail().OpenImport(ctx, w.request.GetPart().GetImportId(), summary, w.store.Now())
	if err != nil {
		return err
	}
	for _, pending := range phases {
		w.total += len(pending)
	}
	w.trail.InSeries = w.total >= largeImport
	for _, pending := range phases {
		for len(pending) > 0 {
			staged, err := w.writeBatch(ctx, pending)
			if err != nil {
				return fmt.Errorf("the import stopped after %d of %d records, and can be run again: %w", w.done, w.total, err)
			}
			w.done, pending = w.done+staged, pending[staged:]
			if err := w.options.Progress(w.done, w.total); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *writer) writeBatch(ctx context.Context, pending []pendingPatch) (staged int, err error) {
	_, err = w.store.Write(ctx, store.Intent{Action: "import", Reason: w.request.GetReason(), Import: w.trail}, func(tx *store.Tx) error {
		var check tiers.Checker
		var last effect
		w.trail.Abandon()
		for staged = 0; staged < len(pending) && !tx.Full() && !last.endsBatch; staged++ {
			giveWay()
			next := pending[staged]
			record := next.record(tx.State)
			// A domain may fill a transaction by itself.
			if staged > 0 && record.kind == rulesKind {
				break
			}
			if record.kind == accountKind && w.request.GetReviewed() != "" && record.version != next.version {
				return errStale()
			}
			last = next.stage(tx, &check)
		}
		return check.Err()
	})
	if err == nil {
		w.trail.Committed()
	}
	return staged, err
}
