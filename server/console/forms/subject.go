package forms

import (
	"context"
	"slices"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/console/view"
)

// Topic is the kind of thing that a form is about.
type Topic string

// The topics of terms are the kinds of view.Term.
const (
	AboutAccount      Topic = "account"
	AboutContract     Topic = "contract"
	AboutBoost        Topic = "boost"
	AboutTopUp        Topic = "top-up"
	AboutSubscription Topic = "subscription"
	AboutKey          Topic = "key"
	// AboutNewAccount is for a change that makes up its own account.
	AboutNewAccount Topic = "new account"

	AboutSettings Topic = "settings"
	AboutPlan     Topic = "plan"
	AboutWebhook  Topic = "webhook"
	AboutRules    Topic = "domain"
)

// IsOfService reports whether the thing belongs to the whole service, and to no account.
func (t Topic) IsOfService() bool {
	return t == AboutSettings || t == AboutPlan || t == AboutWebhook || t == AboutRules
}

// Subject is what a form is about, as it is now.
type Subject struct {
	Topic Topic
	// ID names the thing, and is empty for a new one. For a new subscription it is the product, if any.
	ID string
	// View and Usage are those of the account, if there is one. Usage is nil while it cannot be read.
	View  *adminv1.AccountView
	Usage *adminv1.Usage

	Plans    []*adminv1.Plan
	Settings *adminv1.Settings
	Webhook  *adminv1.Webhook
	// Rules is the domain's YAML.
	Rules string

	// Submitted names the fields that came with the request, if the form is being submitted.
	Submitted []string
}

// Load reads the subject that Topic and ID name.
func (s *Subject) Load(ctx context.Context, api API, account string) error {
	plans, err := api.ListPlans(ctx, &adminv1.ListPlansRequest{})
	if err != nil {
		return err
	}
	settings, err := api.GetSettings(ctx, &adminv1.GetSettingsRequest{})
	if err != nil {
		return err
	}
	s.Plans, s.Settings = plans.Plans, settings.Settings
	switch {
	case s.Topic == AboutWebhook:
		listed, err := api.ListWebhooks(ctx, &adminv1.ListWebhooksRequest{})
		s.Webhook = find(listed.GetWebhooks(), (*adminv1.Webhook).GetId, s.ID)
		return err
	case s.Topic == AboutRules && s.ID != "":
		found, err := api.GetRules(ctx, &adminv1.GetRulesRequest{Domain: s.ID})
		s.Rules = found.GetYaml()
		return err
	case s.Topic.IsOfService() || s.Topic == AboutNewAccount:
		return nil
	}
	found, err := api.GetAccount(ctx, &adminv1.GetAccountRequest{Account: account})
	s.View, s.Usage = found.GetView(), found.GetUsage()
	return err
}

// Account is the account's id, or empty.
func (s Subject) Account() string { return s.View.GetAccount().GetId() }

// CurrentVersion is that of the account or the plan, and 0 for anything else.
func (s Subject) CurrentVersion() int64 {
	if s.Topic == AboutPlan {
		return s.plan().GetVersion()
	}
	return s.View.GetAccount().GetVersion()
}

// Term is the zero Term unless the form is about one.
func (s Subject) Term() view.Term {
	if term := view.FindTerm(s.View, s.ID); Topic(term.Kind()) == s.Topic {
		return term
	}
	return view.Term{}
}

// Gone says that what the form is about does not exist.
func (s Subject) Gone() bool {
	switch s.Topic {
	case AboutContract, AboutBoost, AboutTopUp, AboutSubscription:
		return s.Term().ID == ""
	case AboutKey:
		return s.Key() == nil
	case AboutPlan:
		return s.ID != "" && s.plan() == nil
	case AboutWebhook:
		return s.Webhook == nil
	default:
		return false
	}
}

// Key is nil unless the form is about one.
func (s Subject) Key() *adminv1.Key {
	return find(s.View.GetAccount().GetKeys(), (*adminv1.Key).GetId, s.ID)
}

func (s Subject) plan() *adminv1.Plan { return find(s.Plans, (*adminv1.Plan).GetName, s.ID) }

// inForce has the account's limits now.
func (s Subject) inForce() quota.Limits { return adminmsg.LimitsOf(s.View.GetInForce().GetLimits()) }

func find[T any](list []*T, idOf func(*T) string, id string) *T {
	if at := slices.IndexFunc(list, func(item *T) bool { return idOf(item) == id }); at >= 0 {
		return list[at]
	}
	return nil
}
