package importer

import (
	"cmp"
	"slices"
	"strings"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/sheets/rowmatch"
	"example.com/rlsd/tiers"
)

// accounts checks the accounts of an import, and the revoked keys that no account's patch takes.
func (r *review) accounts(in *input) (accounts, revocations []pendingPatch) {
	r.placeDates(in)
	var gathered []*accountPatch
	byID := map[string]*accountPatch{}
	for _, given := range r.request.GetState().GetAccounts() {
		if r.stopped() {
			break
		}
		r.check.Line, r.check.Account = given.GetLine(), ""
		r.check.AccountID(given.GetId())
		// The rest of an entry with a bad id is checked once the id is mended.
		if r.check.Account == "" {
			continue
		}
		p := byID[given.GetId()]
		if p == nil && len(gathered) == maxWholeAccounts {
			r.check.Fault("accounts", "one request may hold up to %d accounts: send them in parts", maxWholeAccounts)
			break
		} else if p == nil {
			p = &accountPatch{input: in, id: given.GetId(), line: given.GetLine()}
			byID[p.id] = p
			gathered = append(gathered, p)
		}
		p.add(&r.check, given, r.now)
	}
	if r.explains() {
		r.flagSimilarIDs(gathered)
	}
	if in.Prune {
		gathered = append(gathered, r.prunedAccounts(in, byID)...)
	}
	// The accounts are sorted by id, because a large import then takes far less space in the audit trail's index.
	slices.SortFunc(gathered, func(a, b *accountPatch) int { return strings.Compare(a.id, b.id) })
	revoked := r.revokedKeys(in)
	for _, p := range gathered {
		p.version = r.state.AccountVersion(p.id)
		nameKeys(r.state, p.id, p.keys)
		revoked = append(revoked, p.revocations...)
	}
	return r.needed(adminmsg.Each(gathered, func(p *accountPatch) patch { return p })), r.needed(revoked)
}

// prunedAccounts are those in this part's range that have something of the source, and no entry in the files.
func (r *review) prunedAccounts(in *input, inFiles map[string]*accountPatch) (patches []*accountPatch) {
	part := r.request.GetPart()
	for account := range r.state.Accounts(part.GetFrom(), "") {
		if (!r.isLastPart() && account.Name >= part.GetBefore()) || r.stopped() {
			break
		}
		switch {
		case inFiles[account.Name] != nil:
		case in.CouldPrune(account.Value) || in.governsKeyOrTopUp(account.Value):
			patches = append(patches, &accountPatch{input: in, id: account.Name, onlyPrunes: true})
		default:
			r.notePlansOf(account.Name, account.Value)
		}
	}
	return patches
}

// add takes in one entry for the account, such as one row of a sheet.
func (p *accountPatch) add(c *tiers.Checker, given *adminv1.Account, now int64) {
	p.fields.add(c, given, now)
	p.subscriptions, p.contracts = p.subscriptions+len(given.GetSubscriptions()), p.contracts+len(given.GetContracts())
	// Staging refuses an account with too many terms, so there is no need to read them all.
	if p.subscriptions <= tiers.MaxSubscriptions && p.contracts <= tiers.MaxContracts {
		p.addTerms(c, given, now)
	}
	for _, topUp := range given.GetTopUps() {
		c.Line = cmp.Or(topUp.GetLine(), given.GetLine())
		if !c.Full() && len(p.topUps) <= tiers.MaxTopUps {
			p.addTopUp(c, topUp)
		}
	}
	for _, key := range given.GetKeys() {
		c.Line = cmp.Or(key.GetLine(), given.GetLine())
		if !c.Full() {
			p.addKey(c, key)
		}
	}
	c.Line = given.GetLine()
	for _, row := range given.GetImportedRows() {
		if !c.Full() {
			p.importedRows = append(p.importedRows, readImportedRow(c, row))
		}
	}
}

func (p *accountPatch) addTerms(c *tiers.Checker, given *adminv1.Account, now int64) {
	file := p.fileAt(given.GetLine())
	columns := file.columns
	add := func(row rowmatch.Row, origin adminv1.Origin, faultsBefore int) {
		row.Columns, row.Line, row.Origin = columns, c.Line, storedOrigin(origin)
		row.Paired = columns.InSheet && len(given.GetSubscriptions()) == 1 && len(given.GetContracts()) == 1
		row.MayRepeatDates = row.IsContract && file.old.MayRepeatDates(row.From, now)
		if row.ID != "" {
			p.once(c, "id", identity{kind: "id", account: p.id, name: c.Name("id", row.ID)})
			// A term from an export is restored as it stands. But if the import names a source, the
			// term is matched as a row of any other file is.
			row.FromExport = p.Source == "" && !columns.InSheet && (origin != adminv1.Origin_ORIGIN_UNSPECIFIED || file.old.OmitsOrigins())
		}
		if len(c.Faults) == faultsBefore {
			p.rows = append(p.rows, row)
		}
	}
	var subscriptions []*tiersv1.Subscription
	var readable []bool
	for _, s := range given.GetSubscriptions() {
		c.Line = cmp.Or(s.GetLine(), given.GetLine())
		faultsBefore := len(c.Faults)
		stored := adminmsg.ReadSubscription(c, s)
		stored.Product, stored.Plan = tiers.NormalName(cmp.Or(stored.Product, p.catalog.Settings.DefaultProduct)), tiers.NormalName(stored.Plan)
		subscriptions = append(subscriptions, stored)
		readable = append(readable, len(c.Faults) == faultsBefore)
	}
	if p.Source == "" {
		file.old.ConvertSubscriptions(p.id, subscriptions)
	}
	for i, s := range given.GetSubscriptions() {
		c.Line = cmp.Or(s.GetLine(), given.GetLine())
		if readable[i] {
			add(rowmatch.Row{Term: rowmatch.OfSubscription(subscriptions[i]), GivesProduct: s.GetProduct() != "", GivesKind: s.Trial != nil}, s.GetOrigin(), len(c.Faults))
		}
	}
	for _, contract := range given.GetContracts() {
		c.Line = cmp.Or(contract.GetLine(), given.GetLine())
		faultsBefore := len(c.Faults)
		add(readContractRow(c, contract), contract.GetOrigin(), faultsBefore)
	}
}

// readContractRow leaves the limits incomplete, since a sheet may lack columns for some.
func readContractRow(c *tiers.Checker, given *adminv1.Contract) rowmatch.Row {
	row := rowmatch.Row{Term: rowmatch.Term{ID: given.GetId(), IsContract: true, IsTrialOrBoost: given.GetBoost(), Note: given.GetNote()}, GivesKind: given.Boost != nil}
	limits := given.GetLimits()
	amounts, overages := adminmsg.ReadAmounts(c, limits)
	row.Limits, row.Overages = quota.NewLimits(amounts...), overages
	row.GivesBasicLimit = cmp.Or(limits.GetPerMinute(), limits.GetPerHour(), limits.GetPerDay()) != nil
	row.From, row.Until = adminmsg.ReadSecond(c, "from", given.GetFrom()), adminmsg.ReadSecond(c, "until", given.GetUntil())
	return row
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
