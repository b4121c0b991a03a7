package importer

import (
	"fmt"
	"slices"
	"sort"

	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/oldformat"
	"example.com/rlsd/server/admin/sheets/fileformat"
	"example.com/rlsd/server/admin/sheets/rowmatch"
	"example.com/rlsd/tiers"
)

// maxFurtherFields is more limits than a contract can have, each with its overage.
const maxFurtherFields = 1024

// input is what holds for all the records of an import.
type input struct {
	rowmatch.Options
	// files has at least one element. They are in the order of their lines.
	files []file
	// catalog is the plans and settings as they will be, for the accounts to be checked against.
	catalog *tiers.Catalog
	// isWriting is set once the review is over. The store then holds what the earlier phases wrote.
	isWriting bool
	// seen holds the line of everything that an import may give only once.
	seen map[identity]int32
}

// file is one of the files that the state was read from. The name is empty if there is only one.
type file struct {
	name       string
	lineOffset int32
	columns    rowmatch.Columns
	old        oldformat.Export
}

type identity struct{ kind, account, name string }

func newInput(request *adminv1.ImportRequest) (*input, error) {
	var check tiers.Checker
	check.Text("reason", request.GetReason())
	check.Text("file_name", request.GetFileName())
	in := &input{seen: map[identity]int32{}}
	in.Options = rowmatch.Options{Source: request.GetSource(), Prune: request.GetPrune() || request.GetExact(), Exact: request.GetExact(), Place: in.place}
	if in.Source != "" || in.Prune {
		check.Name("source", in.Source)
	}
	// A failed checkout or a wrong path gives an empty input, which would take everything away.
	if in.Exact && isEmpty(request.GetState()) {
		check.Fault("exact", "the input is empty, so an exact import would remove all that %q has made: give it at least one record", in.Source)
	}
	newFile := func(name string, lineOffset int32, sheet *adminv1.Sheet) file {
		return file{name, lineOffset, readColumns(&check, sheet), oldformat.Recognize(request.GetState(), sheet)}
	}
	in.files = []file{newFile("", 0, request.GetSheet())}
	for _, given := range request.GetFiles() {
		if given.GetLineOffset() < in.files[len(in.files)-1].lineOffset {
			check.Fault("files", "give the files in the order of their lines")
		}
		in.files = append(in.files, newFile(check.Text("files", given.GetName()), given.GetLineOffset(), given.GetSheet()))
	}
	return in, check.Err()
}

func isEmpty(state *adminv1.State) bool {
	records := len(state.GetPlans()) + len(state.GetTokens()) + len(state.GetRules()) + len(state.GetRevokedKeys()) + len(state.GetAccounts())
	return records == 0 && proto.Size(state.GetSettings()) == 0
}

func readColumns(check *tiers.Checker, sheet *adminv1.Sheet) rowmatch.Columns {
	if sheet == nil {
		return rowmatch.Columns{}
	}
	if len(sheet.GetFurtherFields()) > maxFurtherFields {
		check.Fault("further_fields", "give up to %d", maxFurtherFields)
		return rowmatch.Columns{}
	}
	lacks := func(field string) bool { return slices.Contains(sheet.GetAbsentFields(), field) }
	columns := rowmatch.Columns{
		NoFrom: lacks("from"), NoUntil: lacks("until"), NoNote: lacks("note"), NoProduct: lacks("product"), NoTrial: lacks("trial"), NoBoost: lacks("boost"),
		Amounts:  &rowmatch.LimitColumns{List: slices.Contains(sheet.GetFurtherFields(), "limits")},
		Overages: &rowmatch.LimitColumns{List: slices.Contains(sheet.GetFurtherFields(), "overage")},
		InSheet:  true,
	}
	usual := slices.DeleteFunc(adminmsg.Each(adminmsg.UsualWindows(), adminmsg.LimitField), lacks)
	for _, name := range slices.Concat(usual, sheet.GetFurtherFields()) {
		field, isLimit := fileformat.ParseLimitField(name)
		limit := quota.Limit{Meter: field.Meter, Window: field.Window}
		if isLimit && field.Overage {
			columns.Overages.Single = columns.Overages.Single.With(limit)
		} else if isLimit {
			columns.Amounts.Single = columns.Amounts.Single.With(limit)
		}
	}
	return columns
}

func (in *input) fileAt(line int32) *file {
	return &in.files[max(sort.Search(len(in.files), func(i int) bool { return in.files[i].lineOffset >= line })-1, 0)]
}

// place names a line in a message.
func (in *input) place(line int32) string {
	if line == 0 {
		return "another entry"
	}
	f, unit := in.fileAt(line), "line"
	if f.columns.InSheet {
		unit = "row"
	}
	place := fmt.Sprintf("%s %d", unit, line-f.lineOffset)
	if f.name != "" {
		place += " of " + f.name
	}
	return place
}

// once refuses the second mention of a thing.
func (in *input) once(c *tiers.Checker, field string, thing identity) {
	if first, repeated := in.seen[thing]; repeated {
		c.Fault(field, "the same %s is on %s: give it once", thing.kind, in.place(first))
	} else {
		in.seen[thing] = c.Line
	}
}
