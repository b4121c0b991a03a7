package oldformat

import (
	"slices"
	"time"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/etcd/migrate"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
)

// Format 2's exports read as today's do. Format 1's differ, and do not say which
// format they are in, so they are recognised by their shape.

// Export says how to read one file of an import, in case format 1 exported it.
// The zero value is for any other file.
type Export struct {
	isWhole, isSheet bool
}

// Recognize looks at a file of an import. sheet is nil unless the file is a sheet.
func Recognize(state *adminv1.State, sheet *adminv1.Sheet) Export {
	if sheet != nil {
		return Export{isSheet: hasFormat1Columns(sheet)}
	}
	return Export{isWhole: hasFormat1Catalog(state)}
}

// hasFormat1Catalog looks for what every YAML or JSON export of format 1 began with: settings
// that name no default plan, and all the built-in plans with their ranks, since none could be deleted.
func hasFormat1Catalog(state *adminv1.State) bool {
	lacksPlan := func(builtIn *tiers.Plan) bool {
		return !slices.ContainsFunc(state.GetPlans(), func(plan *adminv1.Plan) bool { return plan.GetName() == builtIn.Name && plan.Rank != nil })
	}
	return state.GetSettings() != nil && state.GetSettings().DefaultPlan == nil && !slices.ContainsFunc(tiers.BuiltInPlans(), lacksPlan)
}

func hasFormat1Columns(sheet *adminv1.Sheet) bool {
	lacks := func(field string) bool { return slices.Contains(sheet.GetAbsentFields(), field) }
	return lacks("id") && lacks("boost") && !slices.ContainsFunc([]string{"product", "plan", "from", "until", "note"}, lacks)
}

// OmitsOrigins reports whether the file is a whole export although its terms do not
// say what made them. In later formats, that origin is what marks a term as exported.
func (e Export) OmitsOrigins() bool { return e.isWhole }

// ConvertSubscriptions brings the subscriptions of one account in a whole export to the present format.
func (e Export) ConvertSubscriptions(account string, subscriptions []*tiersv1.Subscription) {
	if e.isWhole {
		migrate.Format1Subscriptions(account, subscriptions)
	}
}

// MayRepeatDates reports whether a contract with this start may have the same dates as another
// in the file. Format 1's CSV had no ids, and gave the exact second at which each contract was
// added. Two contracts that were added in the same second look like one row that was given twice.
func (e Export) MayRepeatDates(from, now int64) bool {
	return e.isSheet && !quota.IsMidnight(time.UTC, from) && from <= now
}
