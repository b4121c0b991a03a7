package audit

import (
	"fmt"
	"slices"
	"strconv"

	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/adminmsg"
	"example.com/rlsd/tiers"
)

// part is one line's worth of a record. Its name is the same before and after.
type part struct{ name, text string }

// Differences tells people how a record changed. Either side may be nil.
func Differences(before, after *adminv1.Subject) []string {
	old, next := partsOf(before), partsOf(after)
	textIn := func(parts []part, name string) (string, bool) {
		index := slices.IndexFunc(parts, func(p part) bool { return p.name == name })
		if index < 0 {
			return "", false
		}
		return parts[index].text, true
	}
	var lines []string
	for _, p := range old {
		if _, kept := textIn(next, p.name); !kept {
			lines = append(lines, fmt.Sprintf("- %s: %s", p.name, p.text))
		}
	}
	for _, p := range next {
		if was, existed := textIn(old, p.name); !existed {
			lines = append(lines, fmt.Sprintf("+ %s: %s", p.name, p.text))
		} else if was != p.text {
			lines = append(lines, fmt.Sprintf("~ %s: %s -> %s", p.name, was, p.text))
		}
	}
	return lines
}

func partsOf(subject *adminv1.Subject) []part {
	switch kind := subject.GetKind().(type) {
	case *adminv1.Subject_Account:
		return accountParts(kind.Account)
	case *adminv1.Subject_Plan:
		return []part{{"plan " + kind.Plan.Name, fmt.Sprintf("%s, rank %d", limitsText(kind.Plan.Limits), kind.Plan.GetRank())}}
	case *adminv1.Subject_Token:
		return []part{{"token " + kind.Token.Name, adminmsg.EnumWord(kind.Token.Role) + timeText("revoked at", kind.Token.Revoked)}}
	case *adminv1.Subject_Settings:
		if kind.Settings.Shadow {
			return []part{{"shadow mode", "on for the whole service"}}
		}
	}
	return nil
}

func accountParts(account *adminv1.Account) []part {
	var parts []part
	for _, s := range account.Subscriptions {
		text := s.Plan
		if s.GetTrial() {
			text += " trial"
		}
		parts = append(parts, part{"subscription " + s.Id, s.Product + " " + text + timeText("from", s.From) + timeText("until", s.Until) + noteText(s.Note)})
	}
	for _, c := range account.Contracts {
		parts = append(parts, part{"contract " + c.Id, limitsText(c.Limits) + timeText("from", c.From) + timeText("until", c.Until) + noteText(c.Note)})
	}
	for _, k := range account.Keys {
		text := "active" + timeText("until", k.Until)
		if k.Revoked != nil {
			text = "revoked" + timeText("at", k.Revoked)
		}
		parts = append(parts, part{"key " + k.Id, text + noteText(k.Note)})
	}
	if account.GetShadow() {
		parts = append(parts, part{"shadow mode", "on"})
	}
	if account.Expires != nil {
		parts = append(parts, part{"day pass", "ends" + timeText("at", account.Expires)})
	}
	return parts
}

func limitsText(limits *adminv1.Limits) string {
	return fmt.Sprintf("%s/minute %s/hour %s/day", adminmsg.FormatLimit(limits.GetPerMinute()), adminmsg.FormatLimit(limits.GetPerHour()), adminmsg.FormatLimit(limits.GetPerDay()))
}

func timeText(word string, moment *timestamppb.Timestamp) string {
	if moment == nil {
		return ""
	}
	return " " + word + " " + tiers.FormatSecond(moment.Seconds)
}

// noteText quotes, so that a note can neither fake a line nor steer a terminal.
func noteText(note string) string {
	if note == "" {
		return ""
	}
	return " " + strconv.Quote(note)
}
