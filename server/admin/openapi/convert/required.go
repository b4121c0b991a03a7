package main

// requiredFields lists the fields that each method's request cannot do without.
// A test in server/admin holds it to what the service refuses.
func requiredFields() map[string][]string {
	return map[string][]string{
		"SetPlan":    {"name"},
		"DeletePlan": {"name"},

		"GetAccount":          {"account"},
		"SetAccount":          {"account"},
		"SetAccountShadow":    {"account", "shadow"},
		"SetAccountSuspended": {"account", "suspended"},
		"DeleteAccount":       {"account"},

		"Subscribe":        {"account", "plan"},
		"EditSubscription": {"account", "id"},
		"EndSubscription":  {"account", "id"},
		"Unsubscribe":      {"account"},

		"AddContract":   {"account", "limits"},
		"EditContract":  {"account", "id"},
		"RenewContract": {"account", "id"},
		"EndContract":   {"account", "id"},
		"TopUp":         {"account", "limits"},

		"CreateKey": {"account"},
		"ListKeys":  {"account"},
		"FindKey":   {"secret"},
		"EditKey":   {"id"},
		"RotateKey": {"id", "grace_seconds"},
		"RevokeKey": {"id"},

		"ApplyRules":     {"files"},
		"DeleteRules":    {"domain"},
		"GetRules":       {"domain"},
		"ExplainRules":   {"domain"},
		"TopRuleUsage":   {"domain", "rule"},
		"ResetRuleUsage": {"domain", "entries"},

		"GetUsage":   {"account"},
		"ResetUsage": {"account"},

		"SetServiceShadow": {"shadow"},
		"PruneAudit":       {"before"},

		"CreateToken":  {"name", "role"},
		"RevokeToken":  {"name"},
		"CheckSession": {"session"},
		"EndSession":   {"session"},

		"AddWebhook":    {"url"},
		"TestWebhook":   {"id"},
		"DeleteWebhook": {"id"},

		"SetColumnMapping": {"headings"},
	}
}
