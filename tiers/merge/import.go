// Package merge imports a state into the store, and exports the store's.
package merge

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/adminmsg"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/audit"
	"example.com/rlsd/tiers/store"
)

const defaultMaxDifferences = 1000

// patch is what an import says about one record.
type patch interface {
	// stage adds to the transaction whatever the record needs, if anything.
	stage(*store.Tx, *tiers.Checker)
}

// Import checks a whole state and then merges it in, many records
// to a transaction. Each batch is merged with the state of its own moment, so
// other writers lose nothing meanwhile.
func Import(ctx context.Context, s *store.Store, request *adminv1.ImportRequest, progress func(done, total int) error) (*adminv1.ImportResponse, error) {
	caller := tiers.CallerOf(ctx)
	if len(request.GetState().GetTokens()) > 0 {
		if err := caller.Need(tiers.Admin, "importing tokens"); err != nil {
			return nil, err
		}
	}
	state, err := s.Sync(ctx)
	if err != nil {
		return nil, err
	}
	var check tiers.Checker
	preview := &preview{state: state, now: s.Now().Unix(), check: &check, maxDifferences: cmp.Or(int(request.GetMaxDifferences()), defaultMaxDifferences)}
	catalogPatches, plans := checkCatalog(&check, request.GetState(), state)
	catalogPatches = preview.needed(catalogPatches)
	accountPatches := preview.needed(checkAccounts(&check, request.GetState().GetAccounts(), plans, preview.now))
	if len(catalogPatches) > 0 {
		if err := caller.Need(tiers.Admin, "an import that changes plans or settings"); err != nil {
			return nil, err
		}
	}
	if check.Failed() {
		slices.SortStableFunc(check.Problems, func(a, b tiers.Problem) int { return cmp.Compare(a.Line, b.Line) })
		return &adminv1.ImportResponse{Problems: adminmsg.Problems(check.Problems)}, nil
	}
	if request.GetDryRun() {
		return &preview.response, nil
	}

	done, total := 0, len(catalogPatches)+len(accountPatches)
	// Plans are committed before the accounts that name them.
	for _, pending := range [][]patch{catalogPatches, accountPatches} {
		for len(pending) > 0 {
			staged, err := importBatch(ctx, s, store.Intent{Action: "import", Reason: request.GetReason()}, pending)
			if err != nil {
				return nil, fmt.Errorf("the import stopped after %d of %d records, and can be run again: %w", done, total, err)
			}
			done, pending = done+staged, pending[staged:]
			if err := progress(done, total); err != nil {
				return nil, err
			}
		}
	}
	return &preview.response, nil
}

func importBatch(ctx context.Context, s *store.Store, intent store.Intent, pending []patch) (staged int, err error) {
	_, err = s.Write(ctx, intent, func(tx *store.Tx) error {
		var check tiers.Checker
		for staged = 0; staged < len(pending) && !tx.Full(); staged++ {
			if account, ok := pending[staged].(*accountPatch); ok {
				account.checkPlansRemain(tx, &check)
			}
			pending[staged].stage(tx, &check)
		}
		return check.Err()
	})
	return staged, err
}

// preview stages each patch in a transaction that is never committed, so a dry
// run shows what the real one does.
type preview struct {
	state          *store.State
	now            int64
	check          *tiers.Checker
	maxDifferences int
	response       adminv1.ImportResponse
}

// needed returns the patches that change something.
func (p *preview) needed(patches []patch) []patch {
	return slices.DeleteFunc(patches, func(patch patch) bool {
		tx := p.state.Draft(p.now)
		if patch.stage(tx, p.check); tx.Err() != nil {
			p.check.Fault("record", "%v", tx.Err())
		}
		if len(tx.Entries()) == 0 {
			p.response.Unchanged++
			return true
		}
		p.count(tx.Entries()[0])
		return false
	})
}

func (p *preview) count(change *adminv1.AuditEntry) {
	if change.Before == nil {
		p.response.Created++
	} else {
		p.response.Updated++
	}
	if len(p.response.Differences) == p.maxDifferences {
		return
	}
	difference := &adminv1.Difference{Kind: "settings", Created: change.Before == nil, Changes: audit.Differences(change.Before, change.After)}
	switch after := change.After.Kind.(type) {
	case *adminv1.Subject_Account:
		difference.Kind, difference.Name = "account", after.Account.Id
	case *adminv1.Subject_Plan:
		difference.Kind, difference.Name = "plan", after.Plan.Name
	case *adminv1.Subject_Token:
		difference.Kind, difference.Name = "token", after.Token.Name
	}
	p.response.Differences = append(p.response.Differences, difference)
}
