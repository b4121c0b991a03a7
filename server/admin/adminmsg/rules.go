package adminmsg

import (
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/tiers/rules"
)

// RuleDomain puts a domain into the admin API's form.
func RuleDomain(domain *rules.Domain) *adminv1.RuleDomain {
	return &adminv1.RuleDomain{Name: domain.Name, Source: domain.Source.String(), Rules: int32(len(domain.Rules)), AccountQuota: domain.AccountQuota}
}

// RuleSource puts the status of a source into the admin API's form.
func RuleSource(status rules.SourceStatus) *adminv1.RuleSource {
	message := &adminv1.RuleSource{Source: status.Source.String(), Overridden: status.Overridden}
	if !status.LoadedAt.IsZero() {
		message.Loaded = timestamppb.New(status.LoadedAt)
	}
	if status.Err != nil {
		message.Error = strings.ToValidUTF8(status.Err.Error(), "?")
	}
	return message
}

// Rule puts a rule of the domain into the admin API's form. It leaves out the traffic, which only all the replicas together know.
func Rule(domain *rules.Domain, rule *rules.Rule) *adminv1.Rule {
	message := &adminv1.Rule{
		Domain: domain.Name, Id: rule.ID, Name: rule.Name, ShadowMode: rule.Shadow, QuotaMode: rule.AnyOf,
		Summary: rule.Summary(), Source: domain.Source.String(), Position: strings.ToValidUTF8(rule.At.String(), "?"),
	}
	for _, limit := range rule.Limits {
		message.Limits = append(message.Limits, &adminv1.RuleLimit{RequestsPerUnit: limit.Requests, Unit: limit.Window.Unit().String(), UnitMultiplier: limit.Window.Multiplier()})
	}
	for _, charge := range rule.Charges {
		message.Charges = append(message.Charges, &adminv1.RuleCharge{Meter: charge.Meter, Amount: charge.Amount, Reserved: charge.Reserved})
	}
	return message
}
