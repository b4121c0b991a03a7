package tiers

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"example.com/rlsd/internal/meter"
)

const (
	// SandboxPlan is the plan of a day pass.
	SandboxPlan = "sandbox"
	// EnterprisePlan is what an enterprise account falls back on between contracts.
	EnterprisePlan = "enterprise"
	// MaxPlans is how many plans there may be.
	MaxPlans = 1000

	launchPlan = "launch"
	rankStep   = 10
)

// Plan is a named set of limits.
type Plan struct {
	Name   string
	Limits meter.Limits
	// Rank decides between the plans of an account's products. The highest applies.
	Rank int32
	// Version is that of the stored record, or 0.
	Version int64
}

// BuiltInPlans are the plans that a new service starts with.
func BuiltInPlans() []*Plan {
	return []*Plan{
		{Name: SandboxPlan, Limits: meter.LimitsOf(10, 100, 500), Rank: 10},
		launch(),
		{Name: "growth", Limits: meter.LimitsOf(50, 3000, 36000), Rank: 30},
		{Name: EnterprisePlan, Limits: meter.LimitsOf(50, 3000, 36000), Rank: 40},
	}
}

func launch() *Plan {
	return &Plan{Name: launchPlan, Limits: meter.LimitsOf(10, 600, 7200), Rank: 20}
}

// SameAs compares everything but the versions. other may be nil.
func (p *Plan) SameAs(other *Plan) bool {
	return other != nil && comparePlans(p, other) == 0
}

// comparePlans orders by rank. Of two with one rank, the one with more for the
// minute is higher, and then the other windows decide.
func comparePlans(a, b *Plan) int {
	if a.Rank != b.Rank {
		return cmp.Compare(a.Rank, b.Rank)
	}
	return cmp.Or(compareLimits(a.Limits, b.Limits), strings.Compare(a.Name, b.Name))
}

func compareLimits(a, b meter.Limits) int {
	return cmp.Or(slices.Compare(a[meter.Minute:], b[meter.Minute:]), cmp.Compare(a[meter.Second], b[meter.Second]))
}

// Plan checks a plan that is to be written. With no rank, it keeps the one that
// it has, and a new plan is ranked by its limits.
func (c *Checker) Plan(name string, limits meter.Limits, rank *int32, catalog *Catalog) *Plan {
	plan := &Plan{Name: c.Name("name", NormalName(name)), Limits: limits}
	existing := catalog.Plans[plan.Name]
	switch {
	case rank != nil:
		plan.Rank = *rank
	case existing != nil:
		plan.Rank = existing.Rank
	default:
		plan.Rank = catalog.rankFor(limits)
	}
	if existing == nil && len(catalog.Plans) >= MaxPlans {
		c.Fault("name", "there are already %d plans, which is the most: delete one, or use contracts", MaxPlans)
	}
	return plan
}

// rankFor places a new plan just below the lowest one that admits as much, so
// that adding a smaller plan to an account never takes a larger one away.
func (c *Catalog) rankFor(limits meter.Limits) int32 {
	plans := c.RankedPlans()
	above := slices.IndexFunc(plans, func(plan *Plan) bool {
		return cmp.Or(cmp.Compare(sustainedRate(plan.Limits), sustainedRate(limits)), compareLimits(plan.Limits, limits)) >= 0
	})
	var rank int64
	switch {
	case len(plans) == 0:
	case above < 0:
		rank = int64(plans[len(plans)-1].Rank) + rankStep
	case above == 0:
		rank = int64(plans[0].Rank) - rankStep
	default:
		below := int64(plans[above-1].Rank)
		rank = below + (int64(plans[above].Rank)-below)/2
	}
	return int32(min(max(rank, math.MinInt32), math.MaxInt32))
}

// sustainedRate is the requests a second that the tightest window allows in the long run.
func sustainedRate(limits meter.Limits) float64 {
	rate := math.Inf(1)
	for window := range meter.Windows {
		rate = min(rate, float64(limits[window])/float64(window.Seconds()))
	}
	return rate
}
