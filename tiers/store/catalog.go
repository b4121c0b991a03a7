package store

import (
	"cmp"
	"iter"
	"slices"

	"google.golang.org/protobuf/proto"

	auditv1 "example.com/rlsd/gen/rlsd/audit/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/audit"
)

func (s *State) setCatalog(next *tiers.Catalog) {
	s.Catalog = next
	s.lookup.setCatalog(next)
}

func (s *State) setPlan(name string, raw rawRecord) error {
	var plan *tiers.Plan
	stored, err := plans.decode(raw)
	if err == nil {
		plan = &tiers.Plan{Name: name, Limits: tiers.PlanLimits(stored.Value), Rank: stored.Value.Rank, Version: stored.Version}
	}
	s.countMeters(s.Plans[name].Meters(), plan.Meters())
	s.setCatalog(s.WithPlan(name, plan))
	return err
}

func (s *State) setSettings(raw rawRecord) error {
	stored, err := decodeSettings(raw)
	s.setCatalog(s.WithSettings(tiers.SettingsOf(stored)))
	return err
}

// decodeSettings gives the defaults for a record that cannot be read.
func decodeSettings(raw rawRecord) (*tiersv1.Settings, error) {
	stored := &tiersv1.Settings{}
	if err := record.Decode([]byte(raw.value), stored); err != nil {
		return &tiersv1.Settings{}, err
	}
	return stored, nil
}

// StoredSettings is a copy of the settings to change and put back. Those that
// nobody has set are empty.
func (s *State) StoredSettings() *tiersv1.Settings {
	raw, _ := s.records.Get(rawRecord{key: layout.Settings})
	stored, _ := decodeSettings(raw)
	return stored
}

// SettingsVersion is 0 while the settings are the defaults.
func (s *State) SettingsVersion() int64 { return s.version(layout.Settings) }

// PutSettings writes the settings if they differ. The defaults are stored as no
// record, so writing them is also how a damaged one is deleted.
func (tx *Tx) PutSettings(stored *tiersv1.Settings) {
	if proto.Equal(stored, tx.StoredSettings()) && tx.intact(layout.Settings) == nil {
		return
	}
	after := tiers.SettingsOf(stored)
	tx.auditRecord(layout.Settings, &auditv1.Entry{Before: audit.Settings(tx.StoredSettings()), After: audit.Settings(stored)})
	if proto.Size(stored) == 0 {
		tx.delete(layout.Settings)
	} else {
		tx.put(layout.Settings, stored)
	}
	tx.needPlan(after.DefaultPlan)
}

// PutPlan writes a plan if it differs.
func (tx *Tx) PutPlan(plan *tiers.Plan) {
	same := plan.SameAs(tx.Plans[plan.Name])
	if same && plan.Source == nil {
		return
	}
	old, _ := plans.Get(tx.State, plan.Name)
	stored := cmp.Or(old.Value, &tiersv1.Plan{})
	stored.Rank, stored.Source = plan.Rank, cmp.Or(plan.Source, stored.Source)
	tiers.SetPlanLimits(stored, plan.Limits)
	plans.Put(tx, plan.Name, stored)
	tx.needMeters(plan.Meters())
	if !same {
		tx.Audit(&auditv1.Entry{Before: tx.planSubject(plan.Name), After: audit.Plan(plan.Name, plan.Version, stored)})
	}
}

// PlanSource is the source that a plan's record holds. It is nil unless an import made the plan.
func (s *State) PlanSource(name string) *string {
	if stored, found := plans.Get(s, name); found {
		return stored.Value.Source
	}
	return nil
}

// planSubject is a plan as the audit trail keeps it, or nil if there is none.
func (s *State) planSubject(name string) *auditv1.Subject {
	stored, found := plans.Get(s, name)
	if !found {
		return nil
	}
	return audit.Plan(name, stored.Version, stored.Value)
}

// DeletePlan deletes a plan that nothing needs, or a damaged one.
func (tx *Tx) DeletePlan(name string) error {
	plans.Delete(tx, name)
	tx.auditRecord(plans.key(name), &auditv1.Entry{Before: tx.planSubject(name)})
	switch {
	case plans.Damaged(tx.State, name):
		return nil
	case tx.Plans[name] == nil:
		return tiers.Fail(tiers.ErrNotFound, "there is no plan %.70q; list the plans to see their names", name)
	case name == tx.Settings.DefaultPlan:
		return tiers.Fail(tiers.ErrRefused, "plan %q is the default plan; make another the default first", name)
	}
	// Another writer could subscribe an account to this plan meanwhile, so this transaction must fail if anything
	// else is written first.
	tx.Exclusive()
	var users int
	var example string
	for id, timeline := range tx.Timelines() {
		for plan := range timeline.LivePlans(tx.Now) {
			if plan == name {
				users, example = users+1, cmp.Or(example, id)
				break
			}
		}
	}
	if users > 0 {
		return tiers.Fail(tiers.ErrRefused, "plan %q is in use by %d account(s), such as %q; move or unsubscribe them first", name, users, example)
	}
	return nil
}

// Timelines yields every account's id and timeline.
func (s *State) Timelines() iter.Seq2[string, tiers.Timeline] {
	return func(yield func(string, tiers.Timeline) bool) {
		s.accounts.Ascend(func(e entry) bool { return yield(e.id(), e.timeline()) })
	}
}

// missingPlans are the built-in plans that should be written. A new service needs them all.
// After that, one is written again only if it is the default plan. That plan can be
// missing only because its record was damaged and someone deleted it.
func (s *State) missingPlans() []*tiers.Plan {
	isNew := len(s.Plans) == 0
	return slices.DeleteFunc(tiers.BuiltInPlans(), func(plan *tiers.Plan) bool {
		return s.version(plans.key(plan.Name)) != 0 || !isNew && plan.Name != s.Settings.DefaultPlan
	})
}
