package forms

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/structpb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/sheets/spelling"
	"example.com/rlsd/server/console/view"
	"example.com/rlsd/tiers"
)

// A form has a field for each limit that its subject is likely to need, and one more
// in which any other limit can be written. The fields are named after their limits,
// so what was typed stays with its limit even if the subject changes meanwhile.
const (
	amountPrefix  = "limit:"
	overagePrefix = "overage:"
	furtherLimits = "further_limits"
)

// writtenLimit matches a limit as the commands take it or as the pages print it.
var writtenLimit = regexp.MustCompile(`(?i)^(?:(?P<before>[^= ]+) ?= ?)?(?P<amount>unlimited|\d[\d,. ]*?)(?: (?P<after>[a-z][\w-]*))??` +
	`(?:(?: ?/ ?| per | an? )(?P<window>[a-z]+)| in flight)(?: plus (?P<overage>.+) overage)?$`)

// limitsForm describes the fields for the limits of a plan, a term or a key.
type limitsForm struct {
	// named fills the fields. offered gets empty ones.
	named, offered quota.Limits
	// ifEmpty says what an empty field means.
	ifEmpty     string
	withOverage bool
	// hint may be nil.
	hint func(quota.Limit) string
}

// usualAnd offers the requests' five usual windows, and whatever else these limits name.
func usualAnd(limits quota.Limits) quota.Limits { return tiers.UsualLimits(0, 0, 0).With(limits...) }

// nowHint tells the limit that is in force.
func nowHint(s Subject) func(quota.Limit) string {
	inForce := s.inForce()
	return func(limit quota.Limit) string {
		return "Now " + quota.AmountWords(inForce.Amount(limit.Meter, limit.Window)) + "."
	}
}

func (form limitsForm) fields(s Subject) (fields []Field) {
	all := form.offered.With(form.named...)
	for _, name := range s.Submitted {
		if limit, isLimit := limitOfField(name); isLimit && len(all) < tiers.MaxLimits {
			all = all.With(limit)
		}
	}
	// The three that most plans have come first.
	basic := slices.DeleteFunc(slices.Clone(all), func(limit quota.Limit) bool { return !tiers.IsBasic(limit) })
	for _, limit := range append(basic, slices.DeleteFunc(all, tiers.IsBasic)...) {
		fields = append(fields, form.fieldsOf(limit)...)
	}
	further := Field{Name: furtherLimits, Label: "Further limits", Kind: "note", Hint: "One on each line, as “90,000 tokens a minute” or “4 in flight”."}
	if form.withOverage {
		further.Hint = "One on each line, as “90,000 tokens a minute”, “4 in flight” or “1,000 reports a year plus 200 overage”."
	}
	return append(fields, further)
}

func (form limitsForm) fieldsOf(limit quota.Limit) []Field {
	amount := Field{Name: amountField(limit), Label: view.LimitLabel(limit), IfEmpty: form.ifEmpty, Kind: "limit"}
	overage := Field{Name: overageField(limit), Label: "Overage " + strings.ToLower(amount.Label), IfEmpty: "None", Kind: "limit", Hint: "Admitted past it, and billed."}
	if limit.Meter != quota.Requests {
		overage.Label = "Overage of " + strings.ToLower(amount.Label)
	}
	if form.hint != nil {
		amount.Hint = form.hint(limit)
	}
	if limit, named := form.named.Find(limit.Meter, limit.Window); named {
		amount.Value = quota.FormatAmount(limit.Amount)
		if limit.Overage != 0 {
			overage.Value = quota.FormatAmount(limit.Overage)
		}
	}
	if form.withOverage && (limit.Window == quota.Month || limit.Window == quota.Year) {
		return []Field{amount, overage}
	}
	return []Field{amount}
}

// limitName is how the admin API's remove_limits names a limit.
func limitName(limit quota.Limit) string { return limit.Meter + "/" + limit.Window.String() }

func overageField(limit quota.Limit) string { return overagePrefix + limitName(limit) }

func amountField(limit quota.Limit) string {
	if tiers.IsUsual(limit) {
		return adminmsg.LimitField(limit.Window)
	}
	return amountPrefix + limitName(limit)
}

// limitOfField is the reverse of amountField.
func limitOfField(name string) (limit quota.Limit, isLimit bool) {
	text, isLimit := strings.CutPrefix(name, amountPrefix)
	if !isLimit {
		text, isLimit = strings.CutPrefix(name, "per_")
	}
	meter, window, err := adminmsg.ParseLimitName(text)
	return quota.Limit{Meter: meter, Window: window}, isLimit && err == nil
}

// limits reads the limits that were typed or changed, and names those that were emptied.
// They all go in the list, since the short form would name windows that were left empty.
func (in *Input) limits() (given *adminv1.Limits, removed []string) {
	given = &adminv1.Limits{}
	for _, f := range in.Fields {
		limit, isLimit := limitOfField(f.Name)
		if !isLimit {
			continue
		}
		if in.emptied(f.Name) {
			removed = append(removed, limitName(limit))
			continue
		}
		entry := &adminv1.Limit{Meter: limit.Meter, Window: limit.Window.String(), Amount: in.editedAmount(f.Name), Overage: in.editedAmount(overageField(limit))}
		if entry.Amount != nil || entry.Overage != nil {
			given.List = append(given.List, entry)
		}
	}
	for line := range strings.Lines(in.text(furtherLimits)) {
		line = strings.Join(strings.Fields(line), " ")
		if line != "" {
			entry, err := readWrittenLimit(line)
			in.fault(furtherLimits, err)
			given.List = append(given.List, entry)
		}
	}
	return given, removed
}

// newLimits reads the limits of something new, which needs at least one.
func (in *Input) newLimits() *adminv1.Limits {
	given, _ := in.limits()
	if len(given.List) == 0 && !HasFault(in.Fields) {
		first := slices.IndexFunc(in.Fields, func(f Field) bool { return f.Kind == "limit" || f.Name == furtherLimits })
		in.fault(in.Fields[first].Name, errors.New("give at least one limit"))
	}
	return given
}

// editedAmount is nil for a field that was left alone or that the form lacks, and 0 for one that was emptied.
func (in *Input) editedAmount(name string) *structpb.Value {
	if f := FieldNamed(in.Fields, name); f == nil || !f.Touched() {
		return nil
	}
	amount, err := spelling.ReadLimit(cmp.Or(in.text(name), "0"))
	in.fault(name, err)
	return amount
}

func readWrittenLimit(line string) (*adminv1.Limit, error) {
	match := writtenLimit.FindStringSubmatch(line)
	part := func(name string) string { return match[writtenLimit.SubexpIndex(name)] }
	if match == nil || part("before") != "" && part("after") != "" {
		return nil, fmt.Errorf("%.60q is not a limit: write it as “90,000 tokens a minute”, or as tokens=90000/minute", line)
	}
	meter, badMeter := quota.ParseMeter(part("before") + part("after"))
	window, badWindow := quota.ParseWindow(cmp.Or(part("window"), quota.Concurrent.String()))
	amount, badAmount := spelling.ReadLimit(part("amount"))
	limit := &adminv1.Limit{Meter: meter, Window: window.String(), Amount: amount}
	var badOverage error
	if part("overage") != "" {
		limit.Overage, badOverage = spelling.ReadLimit(part("overage"))
	}
	return limit, cmp.Or(badMeter, badWindow, badAmount, badOverage)
}
