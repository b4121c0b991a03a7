package fileformat

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// column is what a sheet's column holds. They are in the order of an export.
type column int

const (
	accountColumn column = iota
	productColumn
	planColumn
	minuteColumn
	hourColumn
	dayColumn
	fromColumn
	untilColumn
	noteColumn
	trialColumn
	idColumn
	boostColumn
	secondColumn
	monthColumn
	columnCount
)

// maxHeadingBytes keeps a long cell of a title from being searched for words.
const maxHeadingBytes = 200

// Fields lists what a sheet's columns can hold, by the headings that an export writes.
func Fields() []string {
	return []string{"account", "product", "plan", "per_minute", "per_hour", "per_day", "from", "until", "note", "trial", "id", "boost", "per_second", "per_month"}
}

func (c column) String() string { return Fields()[c] }

func (c column) isLimit() bool {
	return c == secondColumn || c == minuteColumn || c == hourColumn || c == dayColumn || c == monthColumn
}

// Mapping says what the column with a heading holds.
type Mapping struct {
	Heading string
	// Field is one of Fields, or empty for a column to pass over.
	Field string
	// IfPresent lets a sheet lack the heading, which is otherwise taken for a slip.
	IfPresent bool
}

// ParseMapping reads "Heading=field".
func ParseMapping(text string) (Mapping, error) {
	at := strings.LastIndex(text, "=")
	if at < 1 {
		return Mapping{}, fmt.Errorf("write %.60q as Heading=field, such as Customer number=account", text)
	}
	c, fit := columnNamed(text[at+1:])
	if fit == noFit {
		return Mapping{}, fmt.Errorf("%.60q is not a field; choose from %s", text[at+1:], strings.Join(Fields(), ", "))
	}
	return Mapping{Heading: strings.TrimSpace(text[:at]), Field: c.String()}, nil
}

// fit says how surely a heading names a column. Of two headings for one column, the surer is read.
type fit int

const (
	noFit fit = iota
	looseFit
	closeFit
	exactFit
	mappedFit
)

// headingWords splits "Start date", "start_date" and "StartDate" alike.
func headingWords(heading string) []string {
	if len(heading) > maxHeadingBytes {
		return nil
	}
	var spaced strings.Builder
	var previous rune
	for _, r := range width.Fold.String(heading) {
		if unicode.IsLower(previous) && unicode.IsUpper(r) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func sameHeading(a, b string) bool {
	words := strings.Join(headingWords(a), "")
	return a == b || (words != "" && words == strings.Join(headingWords(b), ""))
}

// columnNamed knows the export's headings, and the usual wordings of each.
func columnNamed(heading string) (column, fit) {
	words := headingWords(heading)
	joined := strings.Join(words, "")
	if i := slices.IndexFunc(Fields(), func(field string) bool { return joined == strings.ReplaceAll(field, "_", "") }); i >= 0 {
		return column(i), exactFit
	}
	switch joined {
	case "accountid":
		// Beside this heading, a CRM's "Account" is the company's name. Neither may win unasked.
		return accountColumn, exactFit
	case "customerid", "clientid", "tenantid", "orgid", "organizationid", "organisationid", "accountnumber", "accountno", "customernumber", "customerno":
		return accountColumn, closeFit
	case "customer", "client", "tenant", "org", "organization", "organisation", "acct":
		return accountColumn, looseFit
	case "productname":
		return productColumn, closeFit
	case "planname", "subscriptionplan", "pricingplan":
		return planColumn, closeFit
	case "tier":
		return planColumn, looseFit
	case "notes":
		return noteColumn, closeFit
	case "comment", "comments", "remark", "remarks", "memo":
		return noteColumn, looseFit
	case "istrial", "freetrial":
		return trialColumn, closeFit
	case "isboost":
		return boostColumn, closeFit
	case "contractid", "termid", "subscriptionid":
		return idColumn, closeFit
	}
	if c, found := windowNamed(strings.Join(slices.DeleteFunc(slices.Clone(words), isLimitWord), "")); found {
		// "Month" or "Day" alone is more often a period or a date than a limit.
		if len(words) > 1 || (c != dayColumn && c != monthColumn) || strings.HasSuffix(joined, "ly") || strings.HasPrefix(joined, "rp") {
			return c, closeFit
		}
	}
	return dateNamed(strings.Join(slices.DeleteFunc(words, isDateFiller), ""), joined)
}

func windowNamed(word string) (column, bool) {
	switch word {
	case "second", "sec", "s", "rps", "qps":
		return secondColumn, true
	case "minute", "min", "rpm", "qpm":
		return minuteColumn, true
	case "hour", "hr", "h", "hourly", "rph":
		return hourColumn, true
	case "day", "daily", "rpd":
		return dayColumn, true
	case "month", "mo", "monthly":
		return monthColumn, true
	}
	return 0, false
}

func isLimitWord(word string) bool {
	return slices.Contains([]string{"per", "a", "an", "limit", "limits", "quota", "rate", "max", "maximum", "cap", "allowance", "api", "request", "requests", "req", "reqs", "calls"}, word)
}

func dateNamed(essence, whole string) (column, fit) {
	switch essence {
	case "from", "start", "starts", "starting", "begin", "begins", "since":
		return fromColumn, closeFit
	case "until", "till", "to", "through", "thru", "end", "ends", "ending", "expiry", "expires", "expiration":
		return untilColumn, closeFit
	}
	if whole == "effective" || whole == "effectivedate" {
		return fromColumn, looseFit
	}
	return 0, noFit
}

func isDateFiller(word string) bool {
	return slices.Contains([]string{"date", "time", "on", "at", "of", "utc", "contract", "subscription", "term", "valid", "effective", "yyyy", "mm", "dd"}, word)
}
