package transfer

import (
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/width"
	"google.golang.org/protobuf/types/known/structpb"

	"example.com/rlsd/internal/adminmsg"
)

// A limit is a whole number, so a mark before exactly three digits can only
// group thousands, and one before one or two zeros can only start decimals.
var formattedNumber = regexp.MustCompile(`^(\d+|[1-9]\d{0,2}(?:(?:,\d{3})+|(?:\.\d{3})+|(?:[\p{Zs}'’_]\d{3})+))(?:[.,]00?)?$`)

// ReadLimit is adminmsg.ParseLimit that also takes 7200 as people and spreadsheets write it:
// 7,200, 7.200, 7 200, 7200.00.
func ReadLimit(text string) (*structpb.Value, error) {
	limit, err := adminmsg.ParseLimit(text)
	if err == nil {
		return limit, nil
	}
	if roundedNumber.MatchString(text) {
		return nil, fmt.Errorf("%q may have lost digits; format the column as a number with no decimals and save again", text)
	}
	match := formattedNumber.FindStringSubmatch(width.Fold.String(text))
	if match == nil {
		return nil, err
	}
	return adminmsg.ParseLimit(strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, match[1]))
}

func readBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1", "wahr", "ja", "是":
		return true, nil
	case "false", "no", "off", "0", "falsch", "nein", "否":
		return false, nil
	}
	return false, fmt.Errorf("%.40q is neither true nor false; write one of those", text)
}
