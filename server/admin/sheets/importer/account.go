package importer

import (
	"slices"

	"google.golang.org/protobuf/proto"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/sheets/rowmatch"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

// maxImportedRows is more than fit in an account's record.
const maxImportedRows = 5000

// accountPatch is all that an import says about one account.
type accountPatch struct {
	*input
	id   string
	line int32
	// version is the account's at the review. The ids of its new terms follow from it.
	version int64
	// onlyPrunes is set for an account that the files do not name.
	onlyPrunes bool

	fields accountFields

	rows                     []rowmatch.Row
	subscriptions, contracts int
	importedRows             []*tiersv1.ImportedRow

	topUps []topUpRow

	keys []keyRow
	// revokedKeys and revokedBytes count the revoked keys among keys. Those that would
	// not fit in one transaction with the account are in revocations.
	revokedKeys, revokedBytes int
	revocations               []patch
}

func (p *accountPatch) record(state *store.State) record {
	return record{accountKind, p.id, state.AccountVersion(p.id)}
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
	edit := tx.Edit(p.id)
	edit.Catalog, edit.Version, edit.Check = p.catalog, p.version, *check
	p.fields.applyBilling(edit, before == nil)
	notices := rowmatch.Apply(edit, p.rows, p.importedRows, p.Options)
	edit.Check.Line = p.line
	p.applyTopUps(edit)
	p.applyKeys(tx, edit)
	after := edit.Account
	p.fields.apply(before, after)
	*check = edit.Check
	check.Line = p.line
	// A put takes most of the time, and a review needs it only to learn what becomes of stored records.
	// For a new account there are none, unless its revoked keys have some.
	creates := !p.isWriting && p.version == 0 && p.revokedKeys == 0
	if !proto.Equal(before, after) {
		check.Size(after)
		p.checkPlans(tx, before, after, check)
		if !creates {
			tx.PutAccount(p.id, after)
		}
	}
	explain := func() []tiers.Notice { return append(p.catalog.Notices(before, after, tx.Now), notices...) }
	return effect{account: after, creates: creates, zone: adminmsg.ZoneOf(p.catalog, after), explain: explain}
}

// checkPlans refuses a plan that is missing. During the review, the store lacks the plans that the import
// brings. Afterwards the store is asked, since somebody may have deleted a plan meanwhile.
func (p *accountPatch) checkPlans(tx *store.Tx, before, after *tiersv1.Account, check *tiers.Checker) {
	catalog := p.catalog
	if p.isWriting {
		catalog = tx.Catalog
	}
	if i := slices.IndexFunc(p.rows, func(row rowmatch.Row) bool { return !row.IsContract && catalog.Plans[row.Plan] == nil }); i >= 0 {
		check.Line = p.rows[i].Line
		check.LivePlans(before, after, catalog, tx.Now)
	}
}
