package tiers

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"example.com/rlsd/internal/quota"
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
	Limits quota.Limits
	// Rank decides between the plans of an account's products. The highest applies.
	Rank int32
	// Source is set for a write by which an import claims the plan. Any other write keeps the stored one.
	Source *string
	// Version is that of the stored record, or 0.
	Version int64
}

// BuiltInPlans are the plans that a new service starts with.
func BuiltInPlans() []*Plan {
	return []*Plan{
		{Name: SandboxPlan, Limits: quota.RequestLimits(10, 100, 500), Rank: 10},
		launch(),
		{Name: "growth", Limits: quota.RequestLimits(50, 3000, 36000), Rank: 30},
		{Name: EnterprisePlan, Limits: quota.RequestLimits(50, 3000, 36000), Rank: 40},
	}
}

func launch() *Plan {
	return &Plan{Name: launchPlan, Limits: quota.RequestLimits(10, 600, 7200), Rank: 20}
}

// SameAs compares everything but the versions. other may be nil.
func (p *Plan) SameAs(other *Plan) bool {
	return other != nil && p.Name == other.Name && p.Rank == other.Rank && slices.Equal(p.Limits, other.Limits)
}

// comparePlans orders by rank. Of two plans with one rank, the one with the higher limits is higher.
func comparePlans(a, b *Plan) int {
	if a.Rank != b.Rank {
		return cmp.Compare(a.Rank, b.Rank)
	}
	return cmp.Or(compareLimits(a.Limits, b.Limits), strings.Compare(a.Name, b.Name))
}

// compareLimits goes by the first limit in which two lists differ. The requests'
// second comes last, because it only smooths bursts.
func compareLimits(a, b quota.Limits) (bySecond int) {
	for inA, inB := range sideBySide(a, b) {
		order := cmp.Compare(inA.Amount, inB.Amount)
		if inA.Meter == quota.Requests && inA.Window == quota.Second {
			bySecond = order
		} else if order != 0 {
			return order
		}
	}
	return bySecond
}

// Plan checks a plan that is to be written. With no rank, it keeps the one that
// it has, and a new plan is ranked by its limits.
func (c *Checker) Plan(name string, limits quota.Limits, rank *int32, catalog *Catalog) *Plan {
	plan := &Plan{Name: c.Name("name", NormalName(name)), Limits: normalPlanLimits(limits)}
	c.Limits(limits)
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

// rankFor ranks a new plan just below the lowest plan that admits at least as much. So adding a smaller plan to an
// account never takes a larger plan away.
func (c *Catalog) rankFor(limits quota.Limits) int32 {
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
func sustainedRate(limits quota.Limits) float64 {
	rate := math.Inf(1)
	for _, limit := range limits.Of(quota.Requests) {
		if !isUnlimited(limit) {
			rate = min(rate, float64(limit.Amount)/float64(limit.Window.Seconds()))
		}
	}
	return rate
}

// Meters lists the meters other than requests that a plan names. The plan may be nil.
func (p *Plan) Meters() []string {
	if p == nil {
		return nil
	}
	return slices.DeleteFunc(p.Limits.Meters(), func(meter string) bool { return meter == quota.Requests })
}
