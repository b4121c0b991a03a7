package importer

import (
	"slices"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

// catalog checks an import's plans, tokens and settings, and the removal of its rules. It sets in.catalog to what they will be.
func (r *review) catalog(in *input) []pendingPatch {
	in.catalog = r.state.Catalog
	r.findLeavingPlans(in)
	patches := r.plans(in)
	var settings []patch
	if given := r.request.GetState().GetSettings(); given != nil {
		r.check.Line = 0
		stored := settingsPatch{given}.over(r.state, &r.check, r.now)
		r.check.Settings(stored, in.catalog)
		in.catalog = in.catalog.WithSettings(tiers.SettingsOf(stored))
		settings = []patch{settingsPatch{given}}
	}
	// The later parts repeat the plans and settings only to check their accounts against them.
	if !r.isFirstPart() {
		return nil
	}
	pending := r.needed(slices.Concat(patches, r.tokens(in), settings, r.rulesRemovals(in)))
	if len(pending) > 0 && r.explains() && !r.check.Failed() {
		r.notice("", 0, tiers.CatalogNotices(r.state.Catalog, in.catalog, r.state.Timelines(), r.now)...)
	}
	return pending
}

func (r *review) plans(in *input) (patches []patch) {
	c := &r.check
	for _, given := range r.request.GetState().GetPlans() {
		if r.stopped() {
			break
		}
		c.Line = given.GetLine()
		next := c.Plan(given.GetName(), adminmsg.ReadLimits(c, given.GetLimits()), given.Rank, in.catalog)
		in.once(c, "name", identity{kind: planKind, name: next.Name})
		readSource(c, given.GetSource())
		next.Source = in.claim(given.GetSource())
		if r.state.Plans[next.Name] != nil {
			next.Source = in.takeOver(r.state.PlanSource(next.Name), given.GetSource())
		}
		if r.isFirstPart() {
			r.checkMeters(next.Limits.Meters())
		}
		if len(in.catalog.Plans) < tiers.MaxPlans || in.catalog.Plans[next.Name] != nil {
			in.catalog = in.catalog.WithPlan(next.Name, next)
		}
		patches = append(patches, planPatch{next, c.Line})
	}
	return patches
}

type planPatch struct {
	plan *tiers.Plan
	line int32
}

func planRecord(state *store.State, name string) record {
	plan := record{kind: planKind, name: name}
	if stored := state.Plans[name]; stored != nil {
		plan.version = stored.Version
	}
	return plan
}

func (p planPatch) record(state *store.State) record { return planRecord(state, p.plan.Name) }

func (p planPatch) stage(tx *store.Tx, check *tiers.Checker) effect {
	check.Line = p.line
	tx.PutPlan(p.plan)
	return effect{}
}

type settingsPatch struct{ given *adminv1.Settings }

func (settingsPatch) record(state *store.State) record {
	return record{kind: settingsKind, version: state.SettingsVersion()}
}

// over gives the stored settings, with those that the import gives in place of theirs.
func (p settingsPatch) over(state *store.State, check *tiers.Checker, now int64) *tiersv1.Settings {
	stored := state.StoredSettings()
	adminmsg.ReadSettings(p.given, stored)
	stored.DefaultPlan, stored.DefaultProduct = tiers.NormalName(stored.DefaultPlan), tiers.NormalName(stored.DefaultProduct)
	if p.given.Shadow != nil {
		stored.Shadow = p.given.GetShadow()
	}
	// In a service that has accounts, an export's earlier zones would move periods that have already been billed.
	if state.AccountCount() == 0 && len(stored.ZoneChanges) == 0 {
		stored.ZoneChanges = readBillingChanges(check, p.given.GetZoneChanges(), now)
	}
	if p.given.TimeZone != nil {
		check.SetDefaultZone(stored, p.given.GetTimeZone(), now)
	}
	return stored
}

func (p settingsPatch) stage(tx *store.Tx, check *tiers.Checker) effect {
	check.Line = 0
	// The review has already reported the faults of these settings.
	tx.PutSettings(p.over(tx.State, &tiers.Checker{}, tx.Now))
	return effect{}
}
