package console

import (
	"slices"
	"strings"

	"example.com/rlsd/server/admin/sheets/fileformat"
	"example.com/rlsd/server/console/forms"
)

const (
	// A column's choice is named after its heading, so it still applies to a corrected file.
	columnPrefix = "column:"
	skipColumn   = "skip"
	// maxColumnFields is more columns than anyone would go through in a form.
	maxColumnFields = 100
)

func uploadFields(v *visit) []forms.Field {
	fields := []forms.Field{
		{Name: "encoding", Label: "Encoding of a CSV file", Kind: "select", Options: []forms.Option{
			{Value: "", Label: "UTF-8"}, {Value: "windows-1252", Label: "Western (windows-1252)"}, {Value: "gbk", Label: "Simplified Chinese (gbk)"}, {Value: "big5", Label: "Traditional Chinese (big5)"},
		}},
		{Name: "date_order", Label: "Date order, for 03/04/2030", Kind: "select", Options: []forms.Option{
			{Value: "", Label: "Refuse as ambiguous"}, {Value: string(fileformat.MonthFirst), Label: "Month first"}, {Value: string(fileformat.DayFirst), Label: "Day first"},
		}},
		{Name: "sheet", Label: "Sheet", Hint: "Needed only if several of a workbook's sheets list accounts.", Kind: "line"},
		{Name: "source", Label: "Source", Hint: "A name for this file, such as sales-sheet, which its terms remember.", Kind: "text"},
		{Name: "prune", Label: "End the terms that this source made and the file no longer has", Kind: "checkbox"},
		forms.ReasonField(),
	}
	for i := range fields {
		fields[i].Value = v.value(fields[i].Name)
	}
	return fields
}

func uploadOptions(v *visit, fileName string) fileformat.Options {
	options := fileformat.Options{
		Format: fileformat.CSV, Encoding: v.value("encoding"), DateOrder: fileformat.DateOrder(v.value("date_order")), Sheet: v.value("sheet"),
		MaxBytes: maxUploadBytes, MaxRows: maxUploadRows,
	}
	if fileformat.FormatOf(fileName) == fileformat.XLSX {
		options.Format = fileformat.XLSX
	}
	for name := range v.r.Form {
		if heading, found := strings.CutPrefix(name, columnPrefix); found && v.value(name) != "" && len(options.Columns) < maxColumnFields {
			options.Columns = append(options.Columns, fileformat.Mapping{Heading: heading, Field: strings.TrimPrefix(v.value(name), skipColumn), IfPresent: true})
		}
	}
	return options
}

// columnFields offers a choice for each column, and shows how it is read if none is made.
func columnFields(columns, chosen []fileformat.Mapping) (fields []forms.Field) {
	for _, column := range columns[:min(len(columns), maxColumnFields)] {
		choice := forms.Field{Name: columnPrefix + column.Heading, Label: column.Heading, Kind: "select", Options: []forms.Option{{Label: "Go by its heading"}, {Value: skipColumn, Label: "Skip it"}}}
		for _, name := range fileformat.Fields() {
			choice.Options = append(choice.Options, forms.Option{Value: name, Label: name})
		}
		if i := slices.IndexFunc(chosen, func(m fileformat.Mapping) bool { return m.Heading == column.Heading }); i >= 0 {
			if choice.Value = chosen[i].Field; choice.Value == "" {
				choice.Value = skipColumn
			}
		} else if choice.Hint = "Not read."; column.Field != "" {
			choice.Hint = "Read as " + column.Field + "."
		}
		fields = append(fields, choice)
	}
	return fields
}
