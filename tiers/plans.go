package tiers

import (
	"cmp"
	"context"
	"math"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/meter"
)

const rankStep = 10

// ListPlans lists the plans, lowest rank first.
func (s *Store) ListPlans(context.Context, *adminv1.ListPlansRequest) (*adminv1.ListPlansResponse, error) {
	return &adminv1.ListPlansResponse{Plans: mapSlice(s.state().rankedPlans(), (*plan).message), DefaultPlan: defaultPlan}, nil
}

// SetPlan creates or replaces a plan.
func (s *Store) SetPlan(ctx context.Context, request *adminv1.SetPlanRequest) (*adminv1.SetPlanResponse, error) {
	var before, after *plan
	revision, err := s.write(ctx, "plan.set", intentOf(request), func(tx *transaction) error {
		var check checker
		after = check.plan(&adminv1.Plan{Name: request.Name, Limits: request.Limits, Rank: request.Rank}, tx.plans)
		before = tx.plans[after.name]
		if !after.sameAs(before) {
			tx.putPlan(before, after)
		}
		return cmp.Or(check.err(), checkVersion("plan", after.name, request.ExpectedVersion, before.storedVersion()))
	})
	if err != nil {
		return nil, err
	}
	after.version = cmp.Or(revision, before.storedVersion())
	return &adminv1.SetPlanResponse{Before: before.message(), After: after.message()}, nil
}

// DeletePlan deletes a plan that nothing needs, or a damaged one.
func (s *Store) DeletePlan(ctx context.Context, request *adminv1.DeletePlanRequest) (*adminv1.DeletePlanResponse, error) {
	name := normalName(request.Name)
	var before *plan
	_, err := s.write(ctx, "plan.delete", intentOf(request), func(tx *transaction) error {
		before = tx.plans[name]
		tx.put(planPrefix+name, before.storedVersion(), nil, &adminv1.AuditEntry{Before: planSubject(before)})
		if tx.intact(planPrefix+name) != nil {
			return nil
		}
		if before == nil {
			return fail(ErrNotFound, "there is no plan %.70q; list the plans to see their names", name)
		}
		// Any write in between could be a subscription to this plan.
		tx.exclusive = true
		return cmp.Or(checkVersion("plan", name, request.ExpectedVersion, before.version), tx.checkUnused(name))
	})
	return &adminv1.DeletePlanResponse{Before: before.message()}, err
}

func (s *snapshot) checkUnused(name string) error {
	var users int
	var example string
	for e := range s.accounts.all {
		for _, term := range e.timeline().terms {
			if term.plan == name {
				users, example = users+1, cmp.Or(example, e.id())
				break
			}
		}
	}
	if users > 0 {
		return fail(ErrRefused, "plan %q is in use by %d account(s), such as %q; move or unsubscribe them first", name, users, example)
	}
	if builtInPlans()[name] != nil {
		return fail(ErrRefused, "plan %q is built in and cannot be deleted; change its limits instead", name)
	}
	return nil
}

func (c *checker) plan(given *adminv1.Plan, plans map[string]*plan) *plan {
	next := &plan{name: c.name("name", normalName(given.Name)), limits: meterLimits(c.limits(given.Limits))}
	existing := plans[next.name]
	switch {
	case given.Rank != nil:
		next.rank = *given.Rank
	case existing != nil:
		next.rank = existing.rank
	default:
		for _, other := range plans {
			next.rank = max(next.rank, min(other.rank, math.MaxInt32-rankStep)+rankStep)
		}
	}
	if existing == nil && len(plans) >= maxPlans {
		c.fault("name", "there are already %d plans, which is the most: delete one, or use contracts", maxPlans)
	}
	return next
}

func (p *plan) sameAs(other *plan) bool {
	return other != nil && comparePlans(p, other) == 0
}

func (p *plan) storedVersion() int64 {
	if p == nil {
		return 0
	}
	return p.version
}

func (tx *transaction) putPlan(before, after *plan) {
	limits := &tiersv1.Limits{Minute: after.limits[meter.Minute], Hour: after.limits[meter.Hour], Day: after.limits[meter.Day]}
	tx.put(planPrefix+after.name, before.storedVersion(), &tiersv1.Plan{Limits: limits, Rank: after.rank},
		&adminv1.AuditEntry{Before: planSubject(before), After: planSubject(after)})
}
