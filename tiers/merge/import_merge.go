package merge

import (
	"bytes"
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

// accountPatch is all that an import says about one account.
type accountPatch struct {
	id            string
	line          int32
	plans         *tiers.Catalog
	subscriptions []subscriptionRow
	contracts     []*tiersv1.Contract
	keys          []keyRow
	shadow        *bool
	suspended     bool
	expires       int64
}

type subscriptionRow struct {
	*tiersv1.Subscription
	// saysTrial is false when the row leaves the mark out, as most spreadsheets do.
	saysTrial bool
}

type keyRow struct {
	key   *tiersv1.Key
	line  int32
	field string
}

func (p *accountPatch) stage(tx *store.Tx, check *tiers.Checker) {
	check.Line, check.Account = p.line, p.id
	// Merging is quadratic, so an absurd number of rows is refused first.
	if !check.Counts(len(p.subscriptions), len(p.contracts), len(p.keys)) {
		return
	}
	before, _ := tx.Account(p.id)
	after := cmp.Or(proto.CloneOf(before), &tiersv1.Account{})
	after.Suspended = after.Suspended || p.suspended
	p.mergeSubscriptions(after)
	p.mergeContracts(after, tx.Now)
	if after.Expires != 0 && !proto.Equal(before, after) {
		tiers.KeepAfterPass(after)
	}
	p.mergeKeys(tx, after, check)
	// An old export may hold the day pass of what is now a customer, who would be removed with it.
	if before == nil || before.Expires != 0 {
		after.Expires = cmp.Or(p.expires, after.Expires)
	}
	if p.shadow != nil {
		after.Shadow = *p.shadow
	}
	check.Line = p.line
	if !proto.Equal(before, after) {
		check.Size(after)
		if !check.Failed() {
			check.LivePlans(before, after, p.plans, tx.Now)
		}
		tx.PutAccount(p.id, after)
	}
}

// checkPlansRemain catches a plan that was deleted after the import was checked.
func (p *accountPatch) checkPlansRemain(tx *store.Tx, check *tiers.Checker) {
	for _, subscription := range p.subscriptions {
		if tx.Plans[subscription.Plan] == nil && p.plans.Plans[subscription.Plan] != nil {
			check.Fault("plan", "plan %q was deleted during the import", subscription.Plan)
		}
	}
}

func (p *accountPatch) mergeSubscriptions(account *tiersv1.Account) {
	for _, given := range p.subscriptions {
		next := proto.CloneOf(given.Subscription)
		index := slices.IndexFunc(account.Subscriptions, func(old *tiersv1.Subscription) bool {
			return old.Id == next.Id || next.Id == "" && old.Product == next.Product && old.From == next.From
		})
		if index < 0 {
			next.Id = cmp.Or(next.Id, tiers.SubscriptionID.New(p.id, ""))
			account.Subscriptions = append(account.Subscriptions, next)
			continue
		}
		old := account.Subscriptions[index]
		next.Id, next.Origin, next.Note = old.Id, old.Origin, cmp.Or(next.Note, old.Note)
		if !given.saysTrial {
			next.Trial = old.Trial
		}
		account.Subscriptions[index] = next
	}
}

// mergeContracts gives each row a contract of its own. The surest matches are
// made first, so that a vague row cannot take the contract of an exact one.
func (p *accountPatch) mergeContracts(account *tiersv1.Account, now int64) {
	if len(p.contracts) == 0 {
		return
	}
	sameDates := func(row, old *tiersv1.Contract) bool {
		return row.Id == "" && row.From == old.From && row.Until == old.Until
	}
	sameEnd := func(row, old *tiersv1.Contract) bool {
		return row.Id == "" && row.From == 0 && old.From <= now && row.Until == old.Until
	}
	sameLimits := func(row, old *tiersv1.Contract) bool { return tiers.ContractLimits(row) == tiers.ContractLimits(old) }
	matchers := []func(row, old *tiersv1.Contract) bool{
		func(row, old *tiersv1.Contract) bool { return row.Id == old.Id },
		func(row, old *tiersv1.Contract) bool { return sameDates(row, old) && sameLimits(row, old) },
		sameDates,
		func(row, old *tiersv1.Contract) bool { return sameEnd(row, old) && sameLimits(row, old) },
		sameEnd,
	}
	matched, taken := make([]bool, len(p.contracts)), make([]bool, len(account.Contracts))
	for _, matches := range matchers {
		// From the end, because of two alike the later is the one that applies.
		for r, row := range slices.Backward(p.contracts) {
			for i, old := range slices.Backward(account.Contracts) {
				if matched[r] || taken[i] || !matches(row, old) {
					continue
				}
				matched[r], taken[i] = true, true
				if row.Id == "" {
					old.Limits, old.Note = row.Limits, cmp.Or(row.Note, old.Note)
				} else {
					account.Contracts[i] = row
				}
			}
		}
	}
	for r, row := range p.contracts {
		if !matched[r] {
			account.Contracts = append(account.Contracts, p.newContract(row, now))
		}
	}
}

func (p *accountPatch) newContract(row *tiersv1.Contract, now int64) *tiersv1.Contract {
	if row.Id != "" {
		return row
	}
	contract := proto.CloneOf(row)
	contract.Id = tiers.ContractID.New(p.id, "")
	if contract.From == 0 && now < tiers.EndOf(contract.Until) {
		contract.From = now
	}
	return contract
}

func (p *accountPatch) mergeKeys(tx *store.Tx, account *tiersv1.Account, check *tiers.Checker) {
	for _, row := range p.keys {
		check.Line = row.line
		index := slices.IndexFunc(account.Keys, func(k *tiersv1.Key) bool { return bytes.Equal(k.Sha256, row.key.Sha256) })
		if index >= 0 {
			old := account.Keys[index]
			old.Note, old.Until, old.Revoked = cmp.Or(row.key.Note, old.Note), cmp.Or(row.key.Until, old.Until), cmp.Or(old.Revoked, row.key.Revoked)
			continue
		}
		if tx.KeyRevoked(row.key.Sha256) {
			continue
		}
		if owner, _ := tx.KeyByHash(row.key.Sha256); owner != "" && owner != p.id {
			check.Fault(row.field, "this key belongs to account %q: a key can have only one", owner)
		}
		key := proto.CloneOf(row.key)
		if key.Id == "" {
			key.Id, key.Created = tiers.KeyID.New(p.id, ""), cmp.Or(key.Created, tx.Now)
		} else if tiers.Find(account.Keys, key.Id) != nil {
			check.Fault("id", "the account has another key with the id %q: leave the id out, or change it", key.Id)
		}
		account.Keys = append(account.Keys, key)
		// Any write in between could give the same key to another account.
		tx.Exclusive()
	}
}
