package access

import "example.com/rlsd/tiers"

// scope says what a method can tell about accounts, and so whether a confined token may call it.
type scope uint8

const (
	// anyAccount methods are refused to a confined token.
	anyAccount scope = iota
	// namedAccount methods keep to the account in their request's "account" field.
	namedAccount
	// noAccount methods tell nothing about any account.
	noAccount
)

// permission says who may call a method.
type permission struct {
	// role is the lowest one that may call the method: viewer, editor or admin.
	role tiers.Role
	// keysRole opens the method to the keys role too.
	keysRole bool
	scope    scope
}

// policy lists every method. One that it lacks is refused to everybody.
// Import and export ask for a higher role, according to what they carry.
func policy() map[string]permission {
	return map[string]permission{
		"ListPlans":          {role: tiers.Viewer},
		"GetAccount":         {role: tiers.Viewer, keysRole: true, scope: namedAccount},
		"ListAccounts":       {role: tiers.Viewer},
		"ListContracts":      {role: tiers.Viewer, scope: namedAccount},
		"ListKeys":           {role: tiers.Viewer, keysRole: true, scope: namedAccount},
		"FindKey":            {role: tiers.Viewer},
		"GetUsage":           {role: tiers.Viewer, keysRole: true, scope: namedAccount},
		"GetUsageHistory":    {role: tiers.Viewer, keysRole: true, scope: namedAccount},
		"ExportUsageHistory": {role: tiers.Viewer, keysRole: true, scope: namedAccount},
		"ListOftenLimited":   {role: tiers.Viewer},
		"TopUsage":           {role: tiers.Viewer},
		"GetClusterStatus":   {role: tiers.Viewer},
		"GetSettings":        {role: tiers.Viewer, scope: noAccount},
		"ListAudit":          {role: tiers.Viewer, scope: namedAccount},
		"ListRuleDomains":    {role: tiers.Viewer},
		"ListRules":          {role: tiers.Viewer},
		"GetRules":           {role: tiers.Viewer},
		"ExplainRules":       {role: tiers.Viewer},
		"CheckSession":       {role: tiers.Viewer, scope: noAccount},
		"EndSession":         {role: tiers.Viewer, scope: noAccount},
		"TopRuleUsage":       {role: tiers.Viewer},
		"WhoAmI":             {role: tiers.Viewer, keysRole: true, scope: noAccount},
		"Export":             {role: tiers.Viewer},
		"StreamExport":       {role: tiers.Viewer},
		"GetColumnMapping":   {role: tiers.Viewer},
		"Import":             {role: tiers.Viewer},
		"StreamImport":       {role: tiers.Viewer},

		"Subscribe":           {role: tiers.Editor},
		"EditSubscription":    {role: tiers.Editor},
		"EndSubscription":     {role: tiers.Editor},
		"SetAccountSuspended": {role: tiers.Editor},
		"Unsubscribe":         {role: tiers.Editor},
		"SetAccountShadow":    {role: tiers.Editor},
		"DeleteAccount":       {role: tiers.Editor},
		"AddContract":         {role: tiers.Editor},
		"EditContract":        {role: tiers.Editor},
		"RenewContract":       {role: tiers.Editor},
		"EndContract":         {role: tiers.Editor},
		"CreateKey":           {role: tiers.Editor, keysRole: true, scope: namedAccount},
		"SetAccount":          {role: tiers.Editor},
		"TopUp":               {role: tiers.Editor},
		"EditKey":             {role: tiers.Editor, keysRole: true, scope: namedAccount},
		"RotateKey":           {role: tiers.Editor, keysRole: true, scope: namedAccount},
		"RevokeKey":           {role: tiers.Editor, keysRole: true, scope: namedAccount},
		"StartDayPass":        {role: tiers.Editor},
		"ResetRuleUsage":      {role: tiers.Editor},
		"ResetUsage":          {role: tiers.Editor},
		"SetColumnMapping":    {role: tiers.Editor},

		"SetPlan":          {role: tiers.Admin},
		"DeletePlan":       {role: tiers.Admin},
		"SetSettings":      {role: tiers.Admin},
		"SetServiceShadow": {role: tiers.Admin},
		"ApplyRules":       {role: tiers.Admin},
		"DeleteRules":      {role: tiers.Admin},
		"CreateToken":      {role: tiers.Admin},
		"ListTokens":       {role: tiers.Admin},
		"RevokeToken":      {role: tiers.Admin},
		"AddWebhook":       {role: tiers.Admin},
		"ListWebhooks":     {role: tiers.Admin},
		"TestWebhook":      {role: tiers.Admin},
		"DeleteWebhook":    {role: tiers.Admin},
		"PruneAudit":       {role: tiers.Admin},
		"Backup":           {role: tiers.Admin},
		"Restore":          {role: tiers.Admin},
	}
}
