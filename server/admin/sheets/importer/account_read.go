package importer

import (
	"cmp"
	"slices"
	"strings"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/etcd/migrate"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/sheets/rowmatch"
	"example.com/rlsd/tiers"
)

// accounts checks the accounts of an import, and the revoked keys that no account's patch takes.
func (r *review) accounts(f *file) (accounts, revocations []pendingPatch) {
	var gathered []*accountPatch
	byID := map[string]*accountPatch{}
	for _, given := range r.request.GetState().GetAccounts() {
		if r.stopped() {
			break
		}
		r.check.Line, r.check.Account = given.GetLine(), ""
		// The rest of an entry with a bad id is checked once the id is mended.
		if r.check.AccountID(given.GetId()); r.check.Account == "" {
			continue
		}
		p := byID[given.GetId()]
		if p == nil && len(gathered) == maxWholeAccounts {
			r.check.Fault("accounts", "one request may hold up to %d accounts: send them in parts", maxWholeAccounts)
			break
		} else if p == nil {
			p = &accountPatch{file: f, id: given.GetId(), line: given.GetLine()}
			byID[p.id], gathered = p, append(gathered, p)
		}
		p.add(&r.check, given)
	}
	if r.explains() {
		r.flagSimilarIDs(gathered)
	}
	if f.Prune {
		gathered = append(gathered, r.prunedAccounts(f, byID)...)
	}
	// In order of id, a large import takes far less room in the audit trail's index.
	slices.SortFunc(gathered, func(a, b *accountPatch) int { return strings.Compare(a.id, b.id) })
	revoked := r.revokedKeys(f)
	for _, p := range gathered {
		revoked = append(revoked, p.revocations...)
	}
	return r.needed(adminmsg.Each(gathered, func(p *accountPatch) patch { return p })), r.needed(revoked)
}

// prunedAccounts are those in this part's range that have terms of the source, and no row in the file.
func (r *review) prunedAccounts(f *file, inFile map[string]*accountPatch) (patches []*accountPatch) {
	part := r.request.GetPart()
	for account := range r.state.Accounts(part.GetFrom(), "") {
		if (part.GetBefore() != "" && account.Name >= part.GetBefore()) || r.stopped() {
			break
		}
		if inFile[account.Name] == nil && rowmatch.HasSource(account.Value, f.Source) {
			patches = append(patches, &accountPatch{file: f, id: account.Name, onlyPrunes: true})
		}
	}
	return patches
}

// add takes in one entry for the account, such as one row of a sheet.
func (p *accountPatch) add(c *tiers.Checker, given *adminv1.Account) {
	p.suspended = p.suspended || given.GetSuspended()
	p.shadow, p.expires = cmp.Or(given.Shadow, p.shadow), cmp.Or(adminmsg.ReadSecond(c, "expires", given.GetExpires()), p.expires)
	p.subscriptions, p.contracts = p.subscriptions+len(given.GetSubscriptions()), p.contracts+len(given.GetContracts())
	// Staging refuses an account with too many terms, so there is no need to read them all.
	if p.subscriptions <= tiers.MaxSubscriptions && p.contracts <= tiers.MaxContracts {
		p.addTerms(c, given)
	}
	for _, key := range given.GetKeys() {
		if c.Line = cmp.Or(key.GetLine(), given.GetLine()); !c.Full() {
			p.addKey(c, key)
		}
	}
	for _, row := range given.GetImportedRows() {
		if c.Line = given.GetLine(); !c.Full() {
			p.importedRows = append(p.importedRows, readImportedRow(c, row))
		}
	}
}

func (p *accountPatch) addTerms(c *tiers.Checker, given *adminv1.Account) {
	paired := p.InSheet && len(given.GetSubscriptions()) == 1 && len(given.GetContracts()) == 1
	add := func(term rowmatch.Term, origin adminv1.Origin, problemsBefore int) {
		row := rowmatch.Row{Term: term, Line: c.Line, Paired: paired, Origin: storedOrigin(origin)}
		if term.ID != "" {
			p.once(c, "id", identity{kind: "id", account: p.id, name: c.Name("id", term.ID)})
			// Under a source's name, even an export is a file of rows.
			row.Copy = p.Source == "" && (origin != adminv1.Origin_ORIGIN_UNSPECIFIED || p.isFormat1Export)
		}
		if len(c.Problems) == problemsBefore {
			p.rows = append(p.rows, row)
		}
	}
	var subscriptions tiersv1.Account
	var readable []bool
	for _, s := range given.GetSubscriptions() {
		c.Line = cmp.Or(s.GetLine(), given.GetLine())
		problemsBefore, stored := len(c.Problems), adminmsg.ReadSubscription(c, s)
		stored.Product, stored.Plan = tiers.NormalName(cmp.Or(stored.Product, p.catalog.Settings.DefaultProduct)), tiers.NormalName(stored.Plan)
		subscriptions.Subscriptions, readable = append(subscriptions.Subscriptions, stored), append(readable, len(c.Problems) == problemsBefore)
	}
	if p.isFormat1Export && p.Source == "" {
		migrate.Format1Subscriptions(p.id, subscriptions.Subscriptions)
	}
	for i, s := range given.GetSubscriptions() {
		if c.Line = cmp.Or(s.GetLine(), given.GetLine()); readable[i] {
			add(rowmatch.OfSubscription(subscriptions.Subscriptions[i]), s.GetOrigin(), len(c.Problems))
		}
	}
	for _, contract := range given.GetContracts() {
		c.Line = cmp.Or(contract.GetLine(), given.GetLine())
		problemsBefore, term := len(c.Problems), rowmatch.Term{ID: contract.GetId(), IsContract: true, Special: contract.GetBoost(), Note: contract.GetNote()}
		limits := adminmsg.ReadLimitsOver(c, contract.GetLimits(), nil)
		for i, window := range adminmsg.UsualWindows() {
			term.Limits[i] = rowmatch.Blank
			if limit, named := limits.Find(quota.Requests, window); named {
				term.Limits[i] = limit.Amount
			}
		}
		term.From, term.Until = adminmsg.ReadSecond(c, "from", contract.GetFrom()), adminmsg.ReadSecond(c, "until", contract.GetUntil())
		add(term, contract.GetOrigin(), problemsBefore)
	}
}

func storedOrigin(given adminv1.Origin) tiersv1.Origin {
	if given == adminv1.Origin_ORIGIN_HAND || given == adminv1.Origin_ORIGIN_IMPORT {
		return tiersv1.Origin(given)
	}
	return tiersv1.Origin_ORIGIN_UNSPECIFIED
}

// readImportedRow checks only what could spoil a later export, since a row that is remembered never applies.
func readImportedRow(c *tiers.Checker, given *adminv1.ImportedRow) *tiersv1.ImportedRow {
	row := &tiersv1.ImportedRow{Source: c.Text("source", given.GetSource()), Pruned: given.GetPruned(), Paired: given.GetPaired(), ById: given.GetById()}
	switch {
	case given.GetContract() != nil:
		row.Contract = adminmsg.ReadContract(c, given.GetContract())
	case given.GetSubscription() != nil:
		row.Subscription = adminmsg.ReadSubscription(c, given.GetSubscription())
	default:
		c.Fault("imported_rows", "an imported row needs its contract or its subscription: take it from an export, or leave it out")
	}
	return row
}
