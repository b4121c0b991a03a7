package fileformat

import (
	"slices"
	"strings"

	"example.com/rlsd/internal/quota"
)

// column is what a sheet's column holds, under the heading that an export writes for it.
type column string

const (
	accountColumn column = "account"
	productColumn column = "product"
	planColumn    column = "plan"
	minuteColumn  column = "per_minute"
	hourColumn    column = "per_hour"
	dayColumn     column = "per_day"
	fromColumn    column = "from"
	untilColumn   column = "until"
	noteColumn    column = "note"
	trialColumn   column = "trial"
	idColumn      column = "id"
	boostColumn   column = "boost"
	secondColumn  column = "per_second"
	monthColumn   column = "per_month"

	// These two hold lists as the commands take them, such as "tokens=90000/minute 4/concurrent".
	limitsColumn  column = "limits"
	overageColumn column = "overage"

	topUpColumn       column = "top_up"
	billingDateColumn column = "billing_date"
	timeZoneColumn    column = "time_zone"

	// skippedColumn is one that a mapping says to pass over.
	skippedColumn column = ""
)

// usualColumns are in every export, in this order.
func usualColumns() []column {
	return []column{
		accountColumn, productColumn, planColumn, minuteColumn, hourColumn, dayColumn, fromColumn, untilColumn,
		noteColumn, trialColumn, idColumn, boostColumn, secondColumn, monthColumn,
	}
}

// furtherColumns follow the usual ones in an export that has a value for any of them.
func furtherColumns() []column {
	return []column{limitsColumn, overageColumn, topUpColumn, billingDateColumn, timeZoneColumn}
}

// Fields lists what a sheet's columns can hold. A column can also hold any one LimitField.
func Fields() (fields []string) {
	for _, c := range slices.Concat(usualColumns(), furtherColumns()) {
		fields = append(fields, string(c))
	}
	return fields
}

// LimitField is a column that holds one number: a meter's amount in a window, or its overage.
type LimitField struct {
	Meter   string
	Window  quota.Window
	Overage bool
}

// String is the column's heading, such as per_day, concurrent, tokens_per_minute or tokens_overage_per_month.
func (f LimitField) String() string {
	var words []string
	if f.Meter != quota.Requests {
		words = append(words, f.Meter)
	}
	if f.Overage {
		words = append(words, "overage")
	}
	if f.Window != quota.Concurrent {
		words = append(words, "per")
	}
	return strings.Join(append(words, f.Window.String()), "_")
}

// ParseLimitField is the reverse of LimitField.String.
func ParseLimitField(heading string) (field LimitField, ok bool) {
	rest := "_" + heading
	at := strings.LastIndexByte(rest, '_')
	window, windowErr := quota.ParseWindow(rest[at+1:])
	rest, field.Overage = strings.CutSuffix(strings.TrimSuffix(rest[:at], "_per"), "_overage")
	meter, meterErr := quota.ParseMeter(strings.TrimPrefix(rest, "_"))
	field.Meter, field.Window = meter, window
	return field, windowErr == nil && meterErr == nil && field.String() == heading
}

// isShortForm is true of the five limits that the admin API's Limits has a field for.
func (f LimitField) isShortForm() bool {
	return f.Meter == quota.Requests && !f.Overage && f.Window <= quota.Month
}

func (c column) isLimit() bool {
	_, ok := ParseLimitField(string(c))
	return ok
}
