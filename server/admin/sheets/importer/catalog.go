package importer

import (
	"encoding/hex"
	"maps"

	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

// catalog checks all of an import but its accounts, and gives f the plans and settings that follow.
func (r *review) catalog(f *file) []pendingPatch {
	f.catalog = r.state.Catalog
	patches := append(r.plans(f), r.tokens(f)...)
	if given := r.request.GetState().GetSettings(); given != nil {
		r.check.Line = 0
		stored := settingsPatch{given}.over(r.state)
		r.check.Settings(stored, f.catalog)
		f.catalog = f.catalog.WithSettings(tiers.SettingsOf(stored))
		patches = append(patches, settingsPatch{given})
	}
	// The first part has dealt with what the later ones only repeat.
	if r.request.GetPart().GetFrom() != "" {
		return nil
	}
	pending := r.needed(patches)
	if len(pending) > 0 && r.explains() && !r.check.Failed() {
		r.notice("", 0, tiers.CatalogNotices(r.state.Catalog, f.catalog, r.state.Timelines(), r.now)...)
	}
	return pending
}

func (r *review) plans(f *file) (patches []patch) {
	c := &r.check
	for _, given := range r.request.GetState().GetPlans() {
		if r.stopped() {
			break
		}
		c.Line = given.GetLine()
		next := c.Plan(given.GetName(), adminmsg.ReadLimits(c, given.GetLimits()), given.Rank, f.catalog)
		f.once(c, "name", identity{kind: "plan", name: next.Name})
		if len(f.catalog.Plans) < tiers.MaxPlans || f.catalog.Plans[next.Name] != nil {
			f.catalog = f.catalog.WithPlan(next.Name, next)
		}
		patches = append(patches, planPatch{next, c.Line})
	}
	return patches
}

func (r *review) tokens(f *file) []patch {
	var revocations, patches []patch
	c, tokens := &r.check, maps.Clone(r.state.Tokens())
	for _, given := range r.request.GetState().GetTokens() {
		if r.stopped() {
			break
		}
		c.Line = given.GetLine()
		next := tokenPatch{given.GetName(), c.Line, &tiersv1.Token{
			Sha256: c.Hash(given.GetSha256()), Role: tiers.Role(given.GetRole()),
			Created: adminmsg.ReadSecond(c, "created", given.GetCreated()), Revoked: adminmsg.ReadSecond(c, "revoked", given.GetRevoked()),
		}}
		if next.token.Sha256 != nil {
			f.once(c, "sha256", identity{kind: "hash", name: hex.EncodeToString(next.token.Sha256)})
		}
		if next.token.Revoked != 0 {
			c.Token(next.name, next.token.Role, 0)
			next.token.Name = next.name
			revocations = append(revocations, next)
			continue
		}
		delete(tokens, next.name)
		c.Token(next.name, next.token.Role, len(tokens))
		f.once(c, "name", identity{kind: "token", name: next.name})
		if name, taken := r.state.TokenWithHash(next.token.Sha256); taken && name != next.name {
			c.Fault("sha256", "the token %q has the same hash: give each its own", name)
		}
		tokens[next.name], patches = next.token, append(patches, next)
	}
	// A revocation frees its name before a new token takes it.
	return append(revocations, patches...)
}

type planPatch struct {
	plan *tiers.Plan
	line int32
}

func (p planPatch) record(state *store.State) record {
	plan := record{kind: "plan", name: p.plan.Name}
	if stored := state.Plans[p.plan.Name]; stored != nil {
		plan.version = stored.Version
	}
	return plan
}

func (p planPatch) stage(tx *store.Tx, check *tiers.Checker) effect {
	check.Line = p.line
	tx.PutPlan(p.plan)
	return effect{}
}

type tokenPatch struct {
	name  string
	line  int32
	token *tiersv1.Token
}

func (p tokenPatch) record(state *store.State) record {
	return record{"token", p.name, state.TokenVersion(p.name)}
}

func (p tokenPatch) stage(tx *store.Tx, check *tiers.Checker) effect {
	switch check.Line = p.line; {
	case tx.TokenRevoked(p.token.Sha256):
	case p.token.Revoked != 0:
		tx.PutRevokedToken(p.token)
	case !proto.Equal(tx.Tokens()[p.name], p.token):
		tx.PutToken(p.name, p.token)
	}
	return effect{}
}

type settingsPatch struct{ given *adminv1.Settings }

func (settingsPatch) record(state *store.State) record {
	return record{kind: "settings", version: state.SettingsVersion()}
}

// over gives the stored settings with those of the import in place of theirs.
func (p settingsPatch) over(state *store.State) *tiersv1.Settings {
	stored := state.StoredSettings()
	adminmsg.ReadSettings(p.given, stored)
	stored.Shadow, stored.DefaultPlan, stored.DefaultProduct = p.given.GetShadow(), tiers.NormalName(stored.DefaultPlan), tiers.NormalName(stored.DefaultProduct)
	return stored
}

func (p settingsPatch) stage(tx *store.Tx, check *tiers.Checker) effect {
	check.Line = 0
	tx.PutSettings(p.over(tx.State))
	return effect{}
}
