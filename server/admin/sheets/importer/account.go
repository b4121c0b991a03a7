package importer

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/server/admin/sheets/rowmatch"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

// maxImportedRows is more than fit in an account's record.
const maxImportedRows = 5000

// accountPatch is all that an import says about one account.
type accountPatch struct {
	*file
	id   string
	line int32
	// onlyPrunes is set for an account that the file does not name.
	onlyPrunes bool

	rows                     []rowmatch.Row
	subscriptions, contracts int
	importedRows             []*tiersv1.ImportedRow

	keys []keyRow
	// revokedBytes counts the revoked keys among keys. Those that would not fit in
	// one transaction with the account are in revocations.
	revokedKeys, revokedBytes int
	revocations               []patch

	shadow    *bool
	suspended bool
	expires   int64
}

func (p *accountPatch) record(state *store.State) record {
	return record{"account", p.id, state.AccountVersion(p.id)}
}

func (p *accountPatch) stage(tx *store.Tx, check *tiers.Checker) effect {
	check.Line, check.Account = p.line, p.id
	// Matching is quadratic in one account's rows, so too many are refused first.
	if len(p.importedRows) > maxImportedRows {
		check.Fault("imported_rows", "there are %d, and the most is %d: leave them out", len(p.importedRows), maxImportedRows)
		return effect{}
	}
	before, _ := tx.Account(p.id)
	if !check.Counts(p.subscriptions, p.contracts, len(p.keys)-p.revokedKeys) || (before == nil && p.onlyPrunes) {
		return effect{}
	}
	after := cmp.Or(proto.CloneOf(before), &tiersv1.Account{})
	edit := &tiers.Edit{ID: p.id, Account: after, Catalog: p.catalog, Now: tx.Now, Check: *check}
	notices := rowmatch.Terms(edit, p.rows, p.importedRows, p.Options)
	*check = edit.Check
	check.Line = p.line
	p.mergeOwnFields(before, after)
	p.mergeKeys(tx, after, check)
	if check.Line = p.line; !proto.Equal(before, after) {
		check.Size(after)
		p.checkPlans(tx, before, after, check)
		tx.PutAccount(p.id, after)
	}
	return effect{notices: func() []tiers.Notice { return append(p.catalog.Notices(before, after, tx.Now), notices...) }}
}

func (p *accountPatch) mergeOwnFields(before, after *tiersv1.Account) {
	// An import may suspend, but only a person resumes.
	after.Suspended = after.Suspended || p.suspended
	if p.shadow != nil {
		after.Shadow = *p.shadow
	}
	// An old export may hold the day pass of what is now a customer, who would be removed with it.
	if before != nil && before.Expires == 0 {
		return
	}
	if before != nil && !rowmatch.SameTerms(before, after) {
		tiers.KeepAfterPass(after)
	}
	after.Expires = cmp.Or(p.expires, after.Expires)
}

// checkPlans refuses a plan that is missing. One that the import brings is in
// the transaction's state only once it has been written.
func (p *accountPatch) checkPlans(tx *store.Tx, before, after *tiersv1.Account, check *tiers.Checker) {
	catalog := p.catalog
	if p.catalogWritten {
		catalog = tx.Catalog
	}
	if i := slices.IndexFunc(p.rows, func(row rowmatch.Row) bool { return !row.IsContract && catalog.Plans[row.Plan] == nil }); i >= 0 {
		check.Line = p.rows[i].Line
		check.LivePlans(before, after, catalog, tx.Now)
	}
}
