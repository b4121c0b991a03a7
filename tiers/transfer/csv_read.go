package transfer

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/tiers"
)

func (f *File) readCSV(text string, options Options) error {
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n") // Excel's "Macintosh" CSV
	}
	head, found := findHeader(text)
	if !found {
		return problemAt(Position{Line: 1}, "no header row; add one that names the columns, from: %s", columnList)
	}
	reader := newCSVReader(text[head.offset:], head.delimiter)
	headings, err := reader.Read()
	if err != nil {
		return problemAt(Position{Line: head.line}, "the header has a stray quote; remove it")
	}
	columns, problems := readLayout(headings, head.line, options.SkipColumns)
	if len(problems) > 0 {
		return problems
	}
	f.passTitles(text[:head.offset], head.delimiter, columns, options.DateOrder)

	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			dropImpliedSubscriptions(f.State.GetAccounts())
			return nil
		}
		if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			f.Problems.add(Position{head.line - 1 + malformed.StartLine, len(cells) + 1}, "",
				`a quote is out of place; put the whole cell in quotes and double those inside it, as in "a ""b"" c"`)
			continue
		}
		// Tables that were pasted together repeat their header.
		if isBlank(cells) || slices.Equal(cells, headings) {
			continue
		}
		line, _ := reader.FieldPos(0)
		f.addRow(&row{cells: cells, line: head.line - 1 + line, columns: columns, order: options.DateOrder})
	}
}

func (f *File) addRow(r *row) {
	account := r.account()
	if len(r.problems) > 0 {
		f.Problems = append(f.Problems, r.problems...)
		return
	}
	f.State.Accounts = append(f.State.Accounts, account)
	f.places[account.GetLine()] = r.columns.places
}

// passTitles makes sure that what is above the header is no data: sorting a
// sheet can move its header down.
func (f *File) passTitles(text string, delimiter rune, columns layout, order DateOrder) {
	var number int
	for line := range strings.Lines(text) {
		number++
		if isBlankLine(line) || strings.HasPrefix(strings.TrimLeft(line, `"`), "sep=") {
			continue
		}
		r := row{cells: splitLine(line, delimiter), line: number, columns: columns, order: order}
		if account := r.account(); len(r.problems) == 0 && len(account.GetContracts())+len(account.GetSubscriptions()) > 0 {
			f.Problems.add(Position{Line: number}, "", "this row reads as data but is above the header; move it below, or delete it")
		} else {
			f.Remarks = append(f.Remarks, fmt.Sprintf("Line %d is above the header, and was passed over as a title.", number))
		}
	}
}

// dropImpliedSubscriptions settles the plans named on contracts' rows. Such a
// plan only says what the account falls back on, so it yields to a row of its
// own for that product, and counts once however many contracts repeat it.
func dropImpliedSubscriptions(rows []*adminv1.Account) {
	type key struct{ account, product, plan string }
	keyOf := func(row *adminv1.Account, plan string) key {
		product := cmp.Or(row.GetSubscriptions()[0].GetProduct(), tiers.DefaultProduct)
		return key{row.GetId(), strings.ToLower(product), strings.ToLower(plan)}
	}
	seen := map[key]bool{}
	for _, row := range rows {
		if len(row.GetSubscriptions()) > 0 && len(row.GetContracts()) == 0 {
			seen[keyOf(row, "")] = true
		}
	}
	for _, row := range rows {
		if len(row.GetSubscriptions()) == 0 || len(row.GetContracts()) == 0 {
			continue
		}
		implied := keyOf(row, row.GetSubscriptions()[0].GetPlan())
		if seen[keyOf(row, "")] || seen[implied] {
			row.Subscriptions = nil
		}
		seen[implied] = true
	}
}

func isBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return trimCell(cell) != "" })
}
