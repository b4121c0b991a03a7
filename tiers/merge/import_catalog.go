package merge

import (
	"maps"

	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/adminmsg"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

// checkCatalog checks the plans, tokens and settings of an import. It also
// returns the plans as they will be, for the accounts to be checked against.
func checkCatalog(c *tiers.Checker, state *adminv1.State, existing *store.State) (patches []patch, plans *tiers.Catalog) {
	plans, tokens := existing.Catalog, maps.Clone(existing.Tokens())
	seen := rowsSeen{}
	for _, given := range state.GetPlans() {
		c.Line = given.GetLine()
		next := c.Plan(given.Name, adminmsg.ReadLimits(c, given.Limits), given.Rank, plans)
		once(c, seen, "name", rowIdentity{kind: "plan", name: next.Name})
		if len(plans.Plans) < tiers.MaxPlans {
			plans = plans.WithPlan(next.Name, next)
		}
		patches = append(patches, planPatch{next, c.Line})
	}
	var revocations []patch
	for _, given := range state.GetTokens() {
		c.Line = given.GetLine()
		next := &tiersv1.Token{
			Sha256: c.Hash(given.GetSha256()), Role: tiers.Role(given.Role), Created: adminmsg.ReadSecond(c, "created", given.Created), Revoked: adminmsg.ReadSecond(c, "revoked", given.Revoked),
		}
		if next.Sha256 != nil {
			once(c, seen, "sha256", rowIdentity{kind: "hash", name: string(next.Sha256)})
		}
		if next.Revoked != 0 {
			c.Token(given.Name, next.Role, 0)
			next.Name = given.Name
			revocations = append(revocations, revocationPatch{next, c.Line})
			continue
		}
		delete(tokens, given.Name)
		c.Token(given.Name, next.Role, len(tokens))
		once(c, seen, "name", rowIdentity{kind: "token", name: given.Name})
		if name, taken := existing.TokenWithHash(next.Sha256); taken && name != given.Name {
			c.Fault("sha256", "the token %q has the same hash: give each its own", name)
		}
		if len(tokens) < tiers.MaxTokens {
			tokens[given.Name] = next
		}
		patches = append(patches, tokenPatch{given.Name, next, c.Line})
	}
	if settings := state.GetSettings(); settings != nil {
		stored := existing.StoredSettings()
		adminmsg.ReadSettings(settings, stored)
		c.Line = 0
		c.Settings(stored, plans)
		plans = plans.WithSettings(tiers.SettingsOf(stored))
		patches = append(patches, settingsPatch{settings})
	}
	// A revocation frees its name before a new token takes it.
	return append(revocations, patches...), plans
}

type planPatch struct {
	plan *tiers.Plan
	line int32
}

func (p planPatch) stage(tx *store.Tx, check *tiers.Checker) {
	check.Line = p.line
	tx.PutPlan(p.plan)
}

type tokenPatch struct {
	name  string
	token *tiersv1.Token
	line  int32
}

func (p tokenPatch) stage(tx *store.Tx, check *tiers.Checker) {
	check.Line = p.line
	if !tx.TokenRevoked(p.token.Sha256) && !proto.Equal(tx.Tokens()[p.name], p.token) {
		tx.PutToken(p.name, p.token)
	}
}

type revocationPatch struct {
	token *tiersv1.Token
	line  int32
}

func (p revocationPatch) stage(tx *store.Tx, check *tiers.Checker) {
	check.Line = p.line
	if !tx.TokenRevoked(p.token.Sha256) {
		tx.PutRevokedToken(p.token)
	}
}

type settingsPatch struct{ settings *adminv1.Settings }

func (p settingsPatch) stage(tx *store.Tx, check *tiers.Checker) {
	check.Line = 0
	stored := tx.StoredSettings()
	adminmsg.ReadSettings(p.settings, stored)
	stored.Shadow, stored.DefaultPlan, stored.DefaultProduct = p.settings.Shadow, tiers.NormalName(stored.DefaultPlan), tiers.NormalName(stored.DefaultProduct)
	tx.PutSettings(stored)
}
