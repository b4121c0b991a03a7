package tiers

import (
	"maps"

	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

// catalogPatches checks the plans, tokens and settings of an import. It also
// returns the plans as they will be, for the accounts to be checked against.
func (c *checker) catalogPatches(state *adminv1.State, existing *catalog) (patches []patch, plans map[string]*plan) {
	plans, tokens := maps.Clone(existing.plans), maps.Clone(existing.tokens)
	seen := rowsSeen{}
	for _, given := range state.GetPlans() {
		c.line = given.GetLine()
		next := c.plan(given, plans)
		c.once(seen, "name", rowIdentity{kind: "plan", name: next.name})
		if len(plans) < maxPlans {
			plans[next.name] = next
		}
		patches = append(patches, planPatch{next, c.line})
	}
	var revocations []patch
	for _, given := range state.GetTokens() {
		c.line = given.GetLine()
		next := &tiersv1.Token{
			Sha256: c.hash(given.GetSha256()), Role: given.Role, Created: c.second("created", given.Created), Revoked: c.second("revoked", given.Revoked),
		}
		if next.Sha256 != nil {
			c.once(seen, "sha256", rowIdentity{kind: "hash", name: string(next.Sha256)})
		}
		if next.Revoked != 0 {
			c.token(given.Name, given.Role, nil)
			next.Name = given.Name
			revocations = append(revocations, revocationPatch{next, c.line})
			continue
		}
		c.token(given.Name, given.Role, tokens)
		c.once(seen, "name", rowIdentity{kind: "token", name: given.Name})
		if name, taken := existing.tokenWithHash(next.Sha256); taken && name != given.Name {
			c.fault("sha256", "the token %q has the same hash: give each its own", name)
		}
		if len(tokens) < maxTokens {
			tokens[given.Name] = token{Token: next}
		}
		patches = append(patches, tokenPatch{given.Name, next, c.line})
	}
	if settings := state.GetSettings(); settings != nil {
		patches = append(patches, settingsPatch{settings.Shadow})
	}
	// A revocation frees its name before a new token takes it.
	return append(revocations, patches...), plans
}

type planPatch struct {
	plan *plan
	line int32
}

func (p planPatch) stage(tx *transaction, check *checker) {
	check.line = p.line
	if before := tx.plans[p.plan.name]; !p.plan.sameAs(before) {
		tx.putPlan(before, p.plan)
	}
}

type tokenPatch struct {
	name  string
	token *tiersv1.Token
	line  int32
}

func (p tokenPatch) stage(tx *transaction, check *checker) {
	check.line = p.line
	if !tx.isRevoked(p.token.Sha256) && !proto.Equal(tx.tokens[p.name].Token, p.token) {
		tx.putToken(p.name, p.token)
	}
}

type revocationPatch struct {
	token *tiersv1.Token
	line  int32
}

func (p revocationPatch) stage(tx *transaction, check *checker) {
	check.line = p.line
	if !tx.isRevoked(p.token.Sha256) {
		tx.revokeToken(p.token)
	}
}

type settingsPatch struct{ shadow bool }

func (p settingsPatch) stage(tx *transaction, check *checker) {
	check.line = 0
	if tx.shadow != p.shadow {
		tx.putSettings(p.shadow)
	}
}
