// Package spelling reads and writes single values as people and spreadsheets spell
// them: text, limits, flags and times. It refuses a spelling that could mean two things.
package spelling

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/width"
	"google.golang.org/protobuf/types/known/structpb"

	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
)

var (
	// A limit is a whole number, so a mark before exactly three digits can only
	// group thousands, and one before any other number of zeros can only start decimals.
	formattedNumber = regexp.MustCompile(`^\+?(\d+|[1-9]\d{0,2}(?:(?:,\d{3})+|(?:\.\d{3})+|(?:[\p{Zs}'’_]\d{3})+)|[1-9]\d?(?:,\d\d)+,\d{3})(?:[.,](?:00?|0{4,}))?$`)
	exponentNumber  = regexp.MustCompile(`^(\d)(?:[.,](\d+))?[Ee]\+?(\d\d?)$`)
)

// ReadLimit is adminmsg.ParseLimit that also takes 7200 as people and spreadsheets write it:
// 7,200, 7.200, 7 200, 7200.00, 7.2E+03.
func ReadLimit(text string) (*structpb.Value, error) {
	limit, err := adminmsg.ParseAmount(text)
	if err == nil {
		return limit, nil
	}
	// A data frame's "inf" is not among these, since it is as likely a division by zero.
	switch strings.ToLower(text) {
	case ".inf", "∞", "no limit":
		return adminmsg.ParseAmount("unlimited")
	}
	if match := exponentNumber.FindStringSubmatch(text); match != nil {
		exponent, _ := strconv.Atoi(match[3])
		return readExponent(text, match[1]+match[2], exponent)
	}
	match := formattedNumber.FindStringSubmatch(width.Fold.String(text))
	if match == nil {
		return nil, err
	}
	return adminmsg.ParseAmount(strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, match[1]))
}

// readExponent takes a number that shows all its digits, or is plainly round.
// Any other was probably rounded to fit its cell.
func readExponent(text, digits string, exponent int) (*structpb.Value, error) {
	const roundDigits = 2
	significant := strings.TrimRight(digits, "0")
	switch wanted := exponent + 1; {
	case len(significant) > wanted:
		return adminmsg.ParseAmount(text)
	case len(significant) > roundDigits && len(digits) < wanted:
		return nil, fmt.Errorf("%q may have lost digits; format the column as a number with no decimals and save again", text)
	default:
		return adminmsg.ParseAmount(significant + strings.Repeat("0", wanted-len(significant)))
	}
}

// ReadBool takes the usual words for yes and no, in English, German and Chinese.
func ReadBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "y", "t", "on", "1", "1.0", "x", "wahr", "ja", "是":
		return true, nil
	case "false", "no", "n", "f", "off", "0", "0.0", "falsch", "nein", "否":
		return false, nil
	}
	return false, fmt.Errorf("%.40q is neither true nor false; write one of those", text)
}

// ReadListedLimit is quota.ParseLimit for an amount in any form that ReadLimit takes.
func ReadListedLimit(text string) (quota.Limit, error) {
	start, end := strings.IndexByte(text, '=')+1, strings.LastIndexByte(text, '/')
	if start < end {
		amount, err := ReadLimit(strings.TrimSpace(text[start:end]))
		if err != nil {
			return quota.Limit{}, err
		}
		text = text[:start] + adminmsg.FormatAmount(amount) + text[end:]
	}
	return quota.ParseLimit(text)
}
