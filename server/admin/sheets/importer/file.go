package importer

import (
	"slices"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/sheets/rowmatch"
	"example.com/rlsd/tiers"
)

// file is what holds for all the records of an import.
type file struct {
	rowmatch.Options
	// isFormat1Export is set for an export whose terms have no origins, and whose subscriptions have no ids.
	isFormat1Export bool
	// catalog is the plans and settings as they will be, for the accounts to be checked against.
	catalog *tiers.Catalog
	// catalogWritten is set once the store holds those, and could lose one again.
	catalogWritten bool
	// seen holds the line of everything that a file may give only once.
	seen map[identity]int32
}

type identity struct{ kind, account, name string }

func readOptions(request *adminv1.ImportRequest) (*file, error) {
	var check tiers.Checker
	check.Text("reason", request.GetReason())
	check.Text("file_name", request.GetFileName())
	if request.GetSource() != "" || request.GetPrune() {
		check.Name("source", request.GetSource())
	}
	f := &file{Options: rowmatch.Options{Source: request.GetSource(), Prune: request.GetPrune(), InSheet: request.GetSheet() != nil}, seen: map[identity]int32{}}
	lacks := func(field string) bool { return slices.Contains(request.GetSheet().GetAbsentFields(), field) }
	f.Absent = rowmatch.Absent{From: lacks("from"), Until: lacks("until"), Note: lacks("note"), Product: lacks("product"), Trial: lacks("trial"), Boost: lacks("boost")}
	for i, window := range adminmsg.UsualWindows() {
		f.Absent.Limits[i] = lacks(adminmsg.LimitField(window))
	}
	f.HasFormat1Columns = lacks("id") && lacks("boost") && !slices.ContainsFunc([]string{"product", "plan", "from", "until", "note"}, lacks)
	f.isFormat1Export = isFormat1Export(request.GetState())
	return f, check.Err()
}

// isFormat1Export goes by what every such export began with: its one setting,
// and the built-in plans with their ranks, since none of them could be deleted.
func isFormat1Export(state *adminv1.State) bool {
	lacksPlan := func(builtIn *tiers.Plan) bool {
		return !slices.ContainsFunc(state.GetPlans(), func(plan *adminv1.Plan) bool { return plan.GetName() == builtIn.Name && plan.Rank != nil })
	}
	return state.GetSettings() != nil && state.GetSettings().DefaultPlan == nil && !slices.ContainsFunc(tiers.BuiltInPlans(), lacksPlan)
}

// once refuses the second mention of a thing.
func (f *file) once(c *tiers.Checker, field string, thing identity) {
	if first, repeated := f.seen[thing]; repeated {
		c.Fault(field, "the same %s is on %s: give it once", thing.kind, f.Place(first))
	} else {
		f.seen[thing] = c.Line
	}
}
