package importer

import (
	"cmp"
	"slices"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
)

type topUpRow struct {
	*tiersv1.TopUp
	line int32
}

func (p *accountPatch) addTopUp(c *tiers.Checker, given *adminv1.TopUp) {
	topUp := &tiersv1.TopUp{
		Id: given.GetId(), Limits: tiers.StoredLimits(adminmsg.ReadLimitsOver(c, given.GetLimits(), nil)), Note: given.GetNote(),
		From: adminmsg.ReadSecond(c, "from", given.GetFrom()), Until: adminmsg.ReadSecond(c, "until", given.GetUntil()),
		Source: readSource(c, given.GetSource()),
	}
	c.TopUp(topUp)
	// Only an id can tell a top-up that is imported again from a second one of the same size, which must add to
	// the first.
	if topUp.Id == "" {
		c.Fault("id", "a top-up needs an id, such as its order's number, so that importing it again adds nothing")
		return
	}
	p.once(c, "id", identity{kind: "id", account: p.id, name: c.Name("id", topUp.Id)})
	p.topUps = append(p.topUps, topUpRow{topUp, c.Line})
}

func (p *accountPatch) applyTopUps(edit *tiers.Edit) {
	account := edit.Account
	for _, row := range p.topUps {
		edit.Check.Line = row.line
		if tiers.Find(account.Contracts, row.Id) != nil || tiers.Find(account.Subscriptions, row.Id) != nil {
			edit.Check.Fault("id", "a contract or subscription of the account has this id: give the top-up another")
		}
		topUp := tiers.Find(account.TopUps, row.Id)
		if topUp == nil {
			topUp = &tiersv1.TopUp{Id: row.Id, From: edit.Now, Source: p.claim(row.GetSource())}
			account.TopUps = append(account.TopUps, topUp)
		}
		topUp.Source = cmp.Or(p.takeOver(topUp.Source, row.GetSource()), topUp.Source)
		topUp.Limits, topUp.From = row.Limits, cmp.Or(row.From, topUp.From)
		if p.governs(topUp.Source) {
			topUp.Until, topUp.Note = row.Until, row.Note
		} else {
			topUp.Until, topUp.Note = cmp.Or(row.Until, topUp.Until), cmp.Or(row.Note, topUp.Note)
		}
		if row.Until != 0 && row.Until < topUp.From {
			edit.Check.Span(topUp.From, row.Until)
		}
	}
	for _, topUp := range account.TopUps {
		if p.governs(topUp.Source) && !slices.ContainsFunc(p.topUps, func(row topUpRow) bool { return row.Id == topUp.Id }) {
			edit.EndTopUp(topUp)
		}
	}
}
