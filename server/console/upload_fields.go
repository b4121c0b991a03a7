package console

import (
	"cmp"
	"slices"
	"strings"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/sheets/fileformat"
	"example.com/rlsd/server/console/forms"
	"example.com/rlsd/tiers"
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
		{Name: "hidden", Label: "Hidden rows of a workbook", Kind: "select", Options: []forms.Option{
			{Value: "", Label: "Refuse as unclear"}, {Value: string(fileformat.SkipHidden), Label: "Skip them"}, {Value: string(fileformat.ReadHidden), Label: "Read them"},
		}},
		{Name: "sheet", Label: "Sheet", Hint: "Needed only if several of a workbook's sheets list accounts.", Kind: "text"},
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
		Hidden: fileformat.Hidden(v.value("hidden")), MaxBytes: maxUploadBytes, MaxRows: maxUploadRows,
	}
	if fileformat.FormatOf(fileName) == fileformat.XLSX {
		options.Format = fileformat.XLSX
	}
	for name := range v.r.Form {
		if heading, found := strings.CutPrefix(name, columnPrefix); found && v.value(name) != "" && len(options.Columns) < maxColumnFields {
			choice := fileformat.Mapping{Heading: heading, Field: v.value(name), IfPresent: true}
			if choice.Field == skipColumn {
				choice.Field = ""
			}
			options.Columns = append(options.Columns, choice)
		}
	}
	return options
}

// rememberedColumns gives the choices that were made for a sheet with these columns, unless the form has asked about them already.
func (v *visit) rememberedColumns(columns []fileformat.Mapping) (chosen []fileformat.Mapping, err error) {
	asked := func(column fileformat.Mapping) bool { return v.r.Form.Has(columnPrefix + column.Heading) }
	if len(columns) == 0 || len(columns) > maxColumnFields || slices.ContainsFunc(columns, asked) {
		return nil, nil
	}
	found, err := v.api.GetColumnMapping(v.ctx, &adminv1.GetColumnMappingRequest{Headings: headingsOf(columns)})
	for _, choice := range found.GetChoices() {
		chosen = append(chosen, fileformat.Mapping{Heading: choice.Heading, Field: choice.Field, IfPresent: true})
	}
	return chosen, err
}

// rememberColumns keeps the choices for the next sheet with these columns, whoever uploads it.
func (v *visit) rememberColumns(columns, chosen []fileformat.Mapping) error {
	if len(columns) == 0 || len(columns) > maxColumnFields {
		return nil
	}
	request := &adminv1.SetColumnMappingRequest{Headings: headingsOf(columns)}
	for _, choice := range chosen {
		if slices.Contains(request.Headings, choice.Heading) {
			request.Choices = append(request.Choices, &adminv1.ColumnChoice{Heading: choice.Heading, Field: choice.Field})
		}
	}
	_, err := v.api.SetColumnMapping(v.ctx, request)
	return err
}

func headingsOf(columns []fileformat.Mapping) []string {
	return adminmsg.Each(columns, func(column fileformat.Mapping) string { return column.Heading })
}

// columnOptions lists what a column can hold, which includes each limit of each meter.
func columnOptions(meters []string) []forms.Option {
	names := fileformat.Fields()
	for _, meter := range meters {
		for _, window := range append(slices.Collect(quota.AccountWindows()), quota.Concurrent) {
			if !tiers.IsUsual(quota.Limit{Meter: meter, Window: window}) {
				names = append(names, fileformat.LimitField{Meter: meter, Window: window}.String())
			}
			if window == quota.Month || window == quota.Year {
				names = append(names, fileformat.LimitField{Meter: meter, Window: window, Overage: true}.String())
			}
		}
	}
	options := []forms.Option{{Label: "Go by its heading"}, {Value: skipColumn, Label: "Skip it"}}
	for _, name := range names {
		options = append(options, forms.Option{Value: name, Label: name})
	}
	return options
}

// columnFields offers a choice for each column, and shows how it is read if none is made.
func columnFields(columns, chosen []fileformat.Mapping, options []forms.Option) (fields []forms.Field) {
	for _, column := range columns[:min(len(columns), maxColumnFields)] {
		choice := forms.Field{Name: columnPrefix + column.Heading, Label: column.Heading, Kind: "select", Options: options}
		switch at := slices.IndexFunc(chosen, func(m fileformat.Mapping) bool { return m.Heading == column.Heading }); {
		case at >= 0:
			choice.Value = cmp.Or(chosen[at].Field, skipColumn)
			// A remembered choice may be for a meter that nothing names any more.
			if !slices.ContainsFunc(options, func(option forms.Option) bool { return option.Value == choice.Value }) {
				choice.Options = append(slices.Clip(options), forms.Option{Value: choice.Value, Label: choice.Value})
			}
		case column.Field != "":
			choice.Hint = "Read as " + column.Field + "."
		default:
			choice.Hint = "Not read."
		}
		fields = append(fields, choice)
	}
	return fields
}
