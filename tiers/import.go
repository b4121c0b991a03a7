package tiers

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

const defaultMaxDifferences = 1000

// patch is what an import says about one record.
type patch interface {
	// stage adds to the transaction whatever the record needs, if anything.
	stage(*transaction, *checker)
}

// Import is ImportWithProgress without the reports.
func (s *Store) Import(ctx context.Context, request *adminv1.ImportRequest) (*adminv1.ImportResponse, error) {
	return s.ImportWithProgress(ctx, request, func(int, int) error { return nil })
}

// ImportWithProgress checks a whole state and then merges it in, many records
// to a transaction. Each batch is merged with the state of its own moment, so
// other writers lose nothing meanwhile.
func (s *Store) ImportWithProgress(ctx context.Context, request *adminv1.ImportRequest, progress func(done, total int) error) (*adminv1.ImportResponse, error) {
	caller := CallerOf(ctx)
	if len(request.GetState().GetTokens()) > 0 {
		if err := caller.Need(adminv1.Role_ROLE_ADMIN, "importing tokens"); err != nil {
			return nil, err
		}
	}
	state, err := s.begin(ctx)
	if err != nil {
		return nil, err
	}
	var check checker
	preview := &preview{state: state.snapshot, now: state.now, check: &check, maxDifferences: cmp.Or(int(request.GetMaxDifferences()), defaultMaxDifferences)}
	catalogPatches, plans := check.catalogPatches(request.GetState(), state.catalog)
	catalogPatches = preview.needed(catalogPatches)
	accountPatches := preview.needed(check.accountPatches(request.GetState().GetAccounts(), plans))
	if len(catalogPatches) > 0 {
		if err := caller.Need(adminv1.Role_ROLE_ADMIN, "an import that changes plans or settings"); err != nil {
			return nil, err
		}
	}
	if check.failed() {
		slices.SortStableFunc(check.problems, func(a, b *adminv1.Problem) int { return cmp.Compare(a.Line, b.Line) })
		return &adminv1.ImportResponse{Problems: check.problems}, nil
	}
	if request.GetDryRun() {
		return &preview.response, nil
	}

	done, total := 0, len(catalogPatches)+len(accountPatches)
	// Plans are committed before the accounts that name them.
	for _, pending := range [][]patch{catalogPatches, accountPatches} {
		for len(pending) > 0 {
			staged, err := s.importBatch(ctx, intentOf(request), pending)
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

func (s *Store) importBatch(ctx context.Context, intent intent, pending []patch) (staged int, err error) {
	_, err = s.write(ctx, "import", intent, func(tx *transaction) error {
		var check checker
		for staged = 0; staged < len(pending) && !tx.full(); staged++ {
			if account, ok := pending[staged].(*accountPatch); ok {
				account.checkPlansRemain(tx, &check)
			}
			pending[staged].stage(tx, &check)
		}
		return check.err()
	})
	return staged, err
}

// preview stages each patch in a transaction that is never committed, so a dry
// run shows what the real one does.
type preview struct {
	state          *snapshot
	now            int64
	check          *checker
	maxDifferences int
	response       adminv1.ImportResponse
}

// needed returns the patches that change something.
func (p *preview) needed(patches []patch) []patch {
	return slices.DeleteFunc(patches, func(patch patch) bool {
		tx := &transaction{snapshot: p.state, now: p.now}
		if patch.stage(tx, p.check); tx.err != nil {
			p.check.fault("record", "%v", tx.err)
		}
		if len(tx.audit) == 0 {
			p.response.Unchanged++
			return true
		}
		p.count(tx.audit[0])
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
	difference := &adminv1.Difference{Kind: "settings", Created: change.Before == nil, Changes: differences(change.Before, change.After)}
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
