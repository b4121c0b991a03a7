package admin

import (
	"cmp"
	"context"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

func (m *methods) ListPlans(context.Context, *adminv1.ListPlansRequest) (*adminv1.ListPlansResponse, error) {
	state := m.store.State()
	return &adminv1.ListPlansResponse{Plans: adminmsg.Each(state.RankedPlans(), adminmsg.Plan), DefaultPlan: state.Settings.DefaultPlan, Meters: state.Meters()}, nil
}

func (m *methods) SetPlan(ctx context.Context, request *adminv1.SetPlanRequest) (*adminv1.SetPlanResponse, error) {
	var state *store.State
	var after *tiers.Plan
	revision, err := m.store.Write(ctx, intent("plan.set", request), func(tx *store.Tx) error {
		var check tiers.Checker
		var limits quota.Limits
		if existing := tx.Plans[tiers.NormalName(request.Name)]; existing != nil {
			limits = adminmsg.EditedLimits(&check, request, existing.Limits)
		} else {
			limits = adminmsg.ReadLimits(&check, request.Limits)
		}
		state, after = tx.State, check.Plan(request.Name, limits, request.Rank, tx.Catalog)
		tx.PutPlan(after)
		return cmp.Or(check.Err(), tiers.CheckVersion("plan", after.Name, request.ExpectedVersion, planVersion(state, after.Name)))
	})
	if err != nil {
		return nil, err
	}
	after.Version = cmp.Or(revision, planVersion(state, after.Name))
	response := &adminv1.SetPlanResponse{Before: adminmsg.Plan(state.Plans[after.Name]), After: adminmsg.Plan(after)}
	if response.Before != nil {
		response.Notices = m.catalogNotices(state, state.WithPlan(after.Name, after))
	}
	response.Notices = append(response.Notices, adminmsg.Notices(tiers.UnreachableLimits(after.Limits))...)
	return response, nil
}

func planVersion(state *store.State, name string) int64 {
	return cmp.Or(state.Plans[name], &tiers.Plan{}).Version
}

// catalogNotices reads every account, so it runs after the write, when no other writer waits for it.
func (m *methods) catalogNotices(before *store.State, after *tiers.Catalog) []*adminv1.Notice {
	return adminmsg.Notices(tiers.CatalogNotices(before.Catalog, after, before.Timelines(), m.now().Unix()))
}

func (m *methods) DeletePlan(ctx context.Context, request *adminv1.DeletePlanRequest) (*adminv1.DeletePlanResponse, error) {
	name, response := tiers.NormalName(request.Name), &adminv1.DeletePlanResponse{}
	_, err := m.store.Write(ctx, intent("plan.delete", request), func(tx *store.Tx) error {
		response.Before = adminmsg.Plan(tx.Plans[name])
		if response.Before != nil {
			if err := tiers.CheckVersion("plan", name, request.ExpectedVersion, response.Before.Version); err != nil {
				return err
			}
		}
		return tx.DeletePlan(name)
	})
	return response, err
}

func (m *methods) GetSettings(context.Context, *adminv1.GetSettingsRequest) (*adminv1.GetSettingsResponse, error) {
	state := m.store.State()
	return &adminv1.GetSettingsResponse{Settings: adminmsg.Settings(state.Settings), ReplicaShadow: state.ReplicaShadow}, nil
}

func (m *methods) SetSettings(ctx context.Context, request *adminv1.SetSettingsRequest) (*adminv1.SetSettingsResponse, error) {
	given := &adminv1.Settings{
		DefaultPlan: request.DefaultPlan, DefaultProduct: request.DefaultProduct, Message: request.Message, DocUrl: request.DocUrl,
		SlotLifetimeSeconds: request.SlotLifetimeSeconds, Ipv6Prefix: request.Ipv6Prefix,
	}
	before, after, err := m.changeSettings(ctx, intent("settings.set", request), func(check *tiers.Checker, stored *tiersv1.Settings) {
		adminmsg.ReadSettings(given, stored)
		if request.TimeZone != nil {
			check.SetDefaultZone(stored, request.GetTimeZone(), m.now().Unix())
		}
	})
	if err != nil {
		return nil, err
	}
	response := &adminv1.SetSettingsResponse{Before: adminmsg.Settings(before.Settings), After: adminmsg.Settings(after)}
	if after.DefaultPlan != before.Settings.DefaultPlan {
		response.Notices = m.catalogNotices(before, before.WithSettings(after))
	}
	return response, nil
}

func (m *methods) SetServiceShadow(ctx context.Context, request *adminv1.SetServiceShadowRequest) (*adminv1.SetServiceShadowResponse, error) {
	if request.Shadow == nil {
		return nil, missingSwitch("shadow")
	}
	before, after, err := m.changeSettings(ctx, intent("settings.shadow", request), func(_ *tiers.Checker, stored *tiersv1.Settings) { stored.Shadow = request.GetShadow() })
	if err != nil {
		return nil, err
	}
	return &adminv1.SetServiceShadowResponse{Before: adminmsg.Settings(before.Settings), After: adminmsg.Settings(after)}, nil
}

func (m *methods) changeSettings(ctx context.Context, intent store.Intent, change func(*tiers.Checker, *tiersv1.Settings)) (before *store.State, after *tiers.Settings, err error) {
	_, err = m.store.Write(ctx, intent, func(tx *store.Tx) error {
		var check tiers.Checker
		stored := tx.StoredSettings()
		change(&check, stored)
		check.Settings(stored, tx.Catalog)
		before, after = tx.State, tiers.SettingsOf(stored)
		tx.PutSettings(stored)
		return check.Err()
	})
	return before, after, err
}
