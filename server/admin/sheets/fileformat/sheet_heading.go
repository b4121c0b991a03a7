package fileformat

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"example.com/rlsd/internal/quota"
)

// MaxHeadingBytes keeps a long cell of a title from being searched for words.
const MaxHeadingBytes = 200

// Mapping says what the column with a heading holds.
type Mapping struct {
	Heading string
	// Field is one of Fields or a LimitField, or empty for a column to pass over.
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
	c, found := fieldNamed(text[at+1:])
	if !found {
		return Mapping{}, fmt.Errorf("%.60q is not a field; choose from %s, or a limit such as tokens_per_month", text[at+1:], strings.Join(Fields(), ", "))
	}
	return Mapping{Heading: strings.TrimSpace(text[:at]), Field: string(c)}, nil
}

// fieldNamed reads a mapping's field. Unlike a heading, that may name any meter.
func fieldNamed(name string) (column, bool) {
	name = strings.TrimSpace(name)
	if column(name).isLimit() {
		return column(name), true
	}
	c, fit := columnNamed(name)
	return c, fit != noFit
}

// nameHeading lets a mapping overrule what a heading says.
func nameHeading(heading string, mappings []Mapping) (column, fit) {
	for _, mapping := range mappings {
		if sameHeading(mapping.Heading, heading) {
			c, _ := fieldNamed(mapping.Field)
			return c, mappedFit
		}
	}
	return columnNamed(heading)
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
	if len(heading) > MaxHeadingBytes {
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

// NormalHeading is the same for headings that differ only in case, spaces or punctuation.
func NormalHeading(heading string) string {
	return cmp.Or(strings.Join(headingWords(heading), ""), heading)
}

func sameHeading(a, b string) bool { return NormalHeading(a) == NormalHeading(b) }

// columnNamed knows the export's headings, and the usual wordings of each.
func columnNamed(heading string) (column, fit) {
	words := headingWords(heading)
	joined := strings.Join(words, "")
	for _, field := range Fields() {
		if joined == strings.ReplaceAll(field, "_", "") {
			return column(field), exactFit
		}
	}
	switch joined {
	case "accountid":
		// A CRM's export may have both this heading and "Account", which is then the company's name.
		// Both fit equally well, so the user is asked to choose.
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
	case "otherlimits":
		return limitsColumn, closeFit
	case "billinganchor", "billinganchordate", "billingstartdate":
		return billingDateColumn, closeFit
	case "tz", "billingtimezone":
		return timeZoneColumn, closeFit
	}
	if field, found := limitNamed(words); found {
		return column(field.String()), closeFit
	}
	// Any other meter must be spelt exactly, since "Lookups per day" may be just another word for requests.
	if field, found := ParseLimitField(heading); found && !isAboutOtherNumbers(headingWords(field.Meter)) {
		return column(heading), closeFit
	}
	return dateNamed(strings.Join(slices.DeleteFunc(words, isDateFiller), ""), joined)
}

// limitNamed knows the usual wordings of a limit on requests or on tokens.
func limitNamed(words []string) (field LimitField, found bool) {
	field.Meter = quota.Requests
	var rest string
	for _, word := range words {
		switch {
		case word == "token" || word == "tokens":
			field.Meter = "tokens"
		case word == "tpm" || word == "tpd":
			field.Meter, rest = "tokens", rest+"r"+word[1:]
		case word == "overage":
			field.Overage = true
		case !isLimitWord(word):
			rest += word
		}
	}
	field.Window, found = windowNamed(rest)
	// "Day", "Month" or "Year" alone is more often a period or a date than a limit.
	isBare := len(words) == 1 && field.Window.FollowsCalendar() && !strings.HasSuffix(rest, "ly") && !strings.HasPrefix(rest, "rp")
	return field, found && !isBare
}

func windowNamed(word string) (quota.Window, bool) {
	switch word {
	case "second", "sec", "s", "rps", "qps":
		return quota.Second, true
	case "minute", "min", "rpm", "qpm":
		return quota.Minute, true
	case "hour", "hr", "h", "hourly", "rph":
		return quota.Hour, true
	case "day", "daily", "rpd":
		return quota.Day, true
	case "month", "mo", "monthly":
		return quota.Month, true
	case "year", "yr", "yearly", "annual", "annually":
		return quota.Year, true
	case "concurrent", "concurrency", "inflight":
		return quota.Concurrent, true
	}
	return 0, false
}

func isLimitWord(word string) bool {
	return slices.Contains([]string{
		"per", "a", "an", "limit", "limits", "quota", "rate", "max", "maximum", "cap", "allowance",
		"api", "request", "requests", "req", "reqs", "calls", "queries", "hits",
	}, word)
}

// isAboutOtherNumbers is true of a heading for money, for usage, or for what a limit once was.
func isAboutOtherNumbers(words []string) bool {
	return mentions(words, "fee", "price", "cost", "revenue", "spend", "amount", "credit", "usd", "eur", "used", "usage", "avg", "average", "peak", "old", "previous")
}

// mentions is true if a word starts with one of the stems.
func mentions(words []string, stems ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool {
		return slices.ContainsFunc(stems, func(stem string) bool { return strings.HasPrefix(word, stem) })
	})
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
	return skippedColumn, noFit
}

func isDateFiller(word string) bool {
	return slices.Contains([]string{"date", "time", "on", "at", "of", "utc", "contract", "subscription", "term", "valid", "effective", "yyyy", "mm", "dd"}, word)
}
