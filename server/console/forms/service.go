package forms

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"connectrpc.com/connect"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/change"
	"example.com/rlsd/tiers"
)

const exampleRules = `domain: api
descriptors:
  - { key: rlsd.endpoint, value: "POST /reports*", charge: { reports: 1 } }
  - { key: rlsd.endpoint, value: "POST /chat", reserve: { tokens: 2000 } }`

func serviceForms() []*Form {
	return []*Form{settingsForm(), addPlanForm(), editPlanForm(), deletePlanForm(), rulesForm()}
}

func settingsForm() *Form {
	return &Form{
		Name: "settings/edit", Title: "Edit the settings", Save: "Save changes", Done: "The settings are changed.",
		Intro: "They apply to the whole service at once. An empty field goes back to its default.",
		About: AboutSettings,
		NewFields: func(s Subject) []Field {
			plan := planField(s, s.Settings.GetDefaultPlan())
			plan.Name, plan.Label, plan.Hint = "default_plan", "Default plan", "For an account with no subscription in force."
			return []Field{
				plan,
				{Name: "default_product", Label: "Default product", Kind: "text", Value: s.Settings.GetDefaultProduct(), Hint: "For a day pass, or a row that names none."},
				zoneField(s.Settings.GetTimeZone(), "UTC"),
				{Name: "slot_lifetime_seconds", Label: "Slot lifetime, in seconds", Kind: "text", Value: fmt.Sprint(s.Settings.GetSlotLifetimeSeconds()), Hint: "How long a request counts as in flight if its end is never reported."},
				{Name: "ipv6_prefix", Label: "IPv6 prefix", Kind: "text", Value: fmt.Sprint(s.Settings.GetIpv6Prefix()), Hint: "Addresses that share this many leading bits count as one client."},
				{Name: "message", Label: "Message of a 429", Kind: "line", Value: s.Settings.GetMessage()},
				{Name: "doc_url", Label: "Page that explains the errors", Kind: "line", Value: s.Settings.GetDocUrl()},
			}
		},
		Prepare: func(in *Input) Send {
			request := &adminv1.SetSettingsRequest{
				DefaultPlan: in.editedText("default_plan"), DefaultProduct: in.editedText("default_product"), TimeZone: in.editedText("time_zone"),
				SlotLifetimeSeconds: in.editedNumber("slot_lifetime_seconds"), Ipv6Prefix: in.editedNumber("ipv6_prefix"),
				Message: in.editedText("message"), DocUrl: in.editedText("doc_url"), Reason: in.reason(), DryRun: in.DryRun,
			}
			return func(ctx context.Context, api API) (Result, error) {
				response, err := api.SetSettings(ctx, request)
				before := &adminv1.Subject{Kind: &adminv1.Subject_Settings{Settings: response.GetBefore()}}
				after := &adminv1.Subject{Kind: &adminv1.Subject_Settings{Settings: response.GetAfter()}}
				return resultBetween(before, after, response.GetNotices()), err
			}
		},
	}
}

// planFields offers every limit that some plan has.
func planFields(s Subject) []Field {
	form := limitsForm{named: adminmsg.LimitsOf(s.plan().GetLimits()), offered: usualAnd(nil), ifEmpty: "No limit", withOverage: true}
	for _, plan := range s.Plans {
		form.offered = form.offered.With(adminmsg.LimitsOf(plan.Limits)...)
	}
	rank := Field{Name: "rank", Label: "Rank", Kind: "text", IfEmpty: "By its limits", Hint: "Of an account’s plans, the one with the highest rank applies."}
	if plan := s.plan(); plan != nil {
		rank.Value, rank.IfEmpty = fmt.Sprint(plan.GetRank()), "Unchanged"
	}
	return append(form.fields(s), rank)
}

func addPlanForm() *Form {
	return &Form{
		Name: "plan/add", Title: "Add a plan", Save: "Save plan", Done: "The plan is saved.",
		Intro: "A plan is a named set of limits that accounts subscribe to.",
		About: AboutPlan,
		NewFields: func(s Subject) []Field {
			return append([]Field{{Name: "name", Label: "Name", Kind: "line", Required: true}}, planFields(s)...)
		},
		Prepare: func(in *Input) Send {
			if find(in.Plans, (*adminv1.Plan).GetName, tiers.NormalName(in.text("name"))) != nil {
				in.fault("name", errors.New("there is a plan with this name already; edit that one"))
			}
			return setPlan(in, &adminv1.SetPlanRequest{Name: in.text("name"), Limits: in.newLimits()})
		},
	}
}

func editPlanForm() *Form {
	return &Form{
		Name: "plan/edit", Title: "Edit a plan", Save: "Save changes", Done: "The plan is changed.",
		Intro: "The change applies at once to every account on the plan.",
		About: AboutPlan, NewFields: planFields,
		Prepare: func(in *Input) Send {
			request := &adminv1.SetPlanRequest{Name: in.ID}
			request.Limits, request.RemoveLimits = in.limits()
			return setPlan(in, request)
		},
	}
}

func setPlan(in *Input, request *adminv1.SetPlanRequest) Send {
	request.Reason, request.DryRun, request.ExpectedVersion = in.reason(), in.DryRun, in.Version
	if in.text("rank") != "" {
		request.Rank = in.editedNumber("rank")
	}
	return func(ctx context.Context, api API) (Result, error) {
		response, err := api.SetPlan(ctx, request)
		return resultBetween(planSubject(response.GetBefore()), planSubject(response.GetAfter()), response.GetNotices()), err
	}
}

func deletePlanForm() *Form {
	return &Form{
		Name: "plan/delete", Title: "Delete a plan", Save: "Delete plan", Done: "The plan is deleted.", Drastic: true,
		Intro: "Only a plan that no account is on, now or later, can be deleted.",
		About: AboutPlan,
		Prepare: func(in *Input) Send {
			request := &adminv1.DeletePlanRequest{Name: in.ID, Reason: in.reason(), DryRun: in.DryRun, ExpectedVersion: in.Version}
			return func(ctx context.Context, api API) (Result, error) {
				response, err := api.DeletePlan(ctx, request)
				return resultBetween(planSubject(response.GetBefore()), nil, nil), err
			}
		},
	}
}

func planSubject(plan *adminv1.Plan) *adminv1.Subject {
	return &adminv1.Subject{Kind: &adminv1.Subject_Plan{Plan: plan}}
}

func resultBetween(before, after *adminv1.Subject, notices []*adminv1.Notice) Result {
	details := change.Between(before, after)
	return Result{Details: details, Notices: notices, Idle: len(details) == 0}
}

func rulesForm() *Form {
	return &Form{
		Name: "rules/edit", Title: "Edit rules", Save: "Apply rules", Done: "The rules are in force.",
		Intro: "This text replaces all the rules of the domain that it names. Usage so far is kept.",
		About: AboutRules,
		NewFields: func(s Subject) []Field {
			return []Field{{Name: "rules", Label: "Rules, as YAML", Kind: "code", Required: true, Value: strings.TrimSpace(s.Rules), IfEmpty: exampleRules}}
		},
		Prepare: func(in *Input) Send {
			request := &adminv1.ApplyRulesRequest{Files: map[string][]byte{"rules": []byte(in.text("rules"))}, Reason: in.reason(), DryRun: in.DryRun}
			// Rules have no version, so the text that the form was opened with stands in for one.
			changedMeanwhile := in.Version != nil && FieldNamed(in.Fields, "rules").Was != strings.TrimSpace(in.Rules)
			return func(ctx context.Context, api API) (Result, error) {
				if changedMeanwhile {
					return Result{}, connect.NewError(connect.CodeAborted, errors.New("the rules were changed meanwhile"))
				}
				response, err := api.ApplyRules(ctx, request)
				return resultOfRules(response), err
			}
		},
	}
}

func resultOfRules(response *adminv1.ApplyRulesResponse) Result {
	result := Result{Idle: true}
	for _, domain := range response.GetDomains() {
		result.Idle = result.Idle && domain.Action == "unchanged"
		result.Lines = append(append(result.Lines, fmt.Sprintf("Domain %s: %s", domain.Domain, domain.Action)), domain.Changes...)
	}
	for _, warning := range response.GetWarnings() {
		result.Notices = append(result.Notices, &adminv1.Notice{Message: warning})
	}
	return result
}
