package tiers

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Catalog is the plans and the settings, which every account's limits rest on.
// It never changes: a write makes another.
type Catalog struct {
	Plans    map[string]*Plan
	Settings *Settings
	// ReplicaShadow is this replica's own switch. It is not stored, and so not exported.
	ReplicaShadow bool
	// fallback is the default plan, or Launch's published numbers while that is damaged.
	fallback  *Plan
	calendars *calendars
}

// NewCatalog returns a catalog of these plans, with the default settings.
func NewCatalog(plans ...*Plan) *Catalog {
	catalog := Catalog{Plans: map[string]*Plan{}}
	for _, plan := range plans {
		catalog.Plans[plan.Name] = plan
	}
	return catalog.WithSettings(DefaultSettings())
}

// WithPlan returns the catalog once a plan is written, or deleted if it is nil.
func (c Catalog) WithPlan(name string, plan *Plan) *Catalog {
	c.Plans = maps.Clone(c.Plans)
	c.Plans[name] = plan
	if plan == nil {
		delete(c.Plans, name)
	}
	return c.WithSettings(c.Settings)
}

// WithSettings returns the catalog with other settings.
func (c Catalog) WithSettings(settings *Settings) *Catalog {
	if settings != c.Settings {
		c.calendars = newCalendars(settings.ZoneChanges)
	}
	c.Settings, c.fallback = settings, cmp.Or(c.Plans[settings.DefaultPlan], launch())
	return &c
}

// ShadowsAll says whether every account is in shadow mode on this replica.
func (c *Catalog) ShadowsAll() bool { return c.Settings.Shadow || c.ReplicaShadow }

// RankedPlans lists the plans, lowest rank first.
func (c *Catalog) RankedPlans() []*Plan {
	return slices.SortedFunc(maps.Values(c.Plans), comparePlans)
}

// KnownPlan checks that a plan exists.
func (c *Checker) KnownPlan(field, name string, catalog *Catalog) {
	if catalog.Plans[name] == nil {
		c.Fault(field, "unknown plan %.70q: choose from %.300s", name, strings.Join(slices.Sorted(maps.Keys(catalog.Plans)), ", "))
	}
}
