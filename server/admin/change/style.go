package change

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/structpb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

var plainWord = regexp.MustCompile(`^[\w.@-]+$`)

// Style says how to print times and limits. The zero value prints RFC 3339 and bare digits.
type Style struct {
	// Time prints a start or a moment, and End the first moment that is no longer included.
	Time, End func(time.Time) string
	Limit     func(*structpb.Value) string
}

// Lines is Line for each change.
func (s Style) Lines(changes []*adminv1.Change) []string {
	lines := make([]string, len(changes))
	for i, change := range changes {
		lines[i] = s.Line(change)
	}
	return lines
}

// Line prints a change as "+ plan scale: 5/minute", "- key k1" or "~ contract c1: per_day 5 -> 6".
func (s Style) Line(change *adminv1.Change) string {
	mark := "~"
	var parts []string
	switch change.Type {
	case Added:
		mark = "+"
	case Removed:
		mark = "-"
	}
	for _, field := range change.Fields {
		if change.Type == Edited {
			parts = append(parts, field.Field+" "+s.side(field.Before, field.After)+" -> "+s.side(field.After, field.Before))
		} else {
			parts = append(parts, s.phrase(field.Field, cmp.Or(field.After, field.Before)))
		}
	}
	heading := mark + " " + change.Kind
	for _, name := range []string{change.Product, change.Id} {
		if name != "" {
			heading += " " + quoted(name)
		}
	}
	switch {
	case len(parts) == 0:
		return heading
	case change.Type == Edited:
		return heading + ": " + strings.Join(parts, ", ")
	}
	return heading + ": " + strings.Join(parts, " ")
}

// phrase prints one field of a thing that was added or removed.
func (s Style) phrase(field string, value *adminv1.FieldValue) string {
	switch {
	case value.GetLimit() != nil && strings.HasPrefix(field, "per_") && strings.Count(field, "_") == 1:
		return s.Value(value) + "/" + strings.TrimPrefix(field, "per_")
	case value.GetFlag():
		return field
	case field == "note":
		return strconv.Quote(value.GetText())
	case field == "plan" || field == "role":
		return s.side(value, nil)
	}
	return field + " " + s.side(value, nil)
}

// side prints one side of an edit.
func (s Style) side(value, other *adminv1.FieldValue) string {
	switch {
	case value == nil && other.GetFlag():
		return "off"
	case value == nil:
		return "none"
	case value.GetText() != "":
		return quoted(value.GetText())
	}
	return s.Value(value)
}

// quoted keeps users' text from faking a line or steering a terminal.
func quoted(text string) string {
	if plainWord.MatchString(text) && text != "none" {
		return text
	}
	return strconv.Quote(text)
}

// Value prints one value, and "" for one that is not set. Text is given as it is.
func (s Style) Value(value *adminv1.FieldValue) string {
	switch kind := value.GetKind().(type) {
	case *adminv1.FieldValue_Number:
		return strconv.FormatInt(kind.Number, 10)
	case *adminv1.FieldValue_Flag:
		if kind.Flag {
			return "on"
		}
		return "off"
	case *adminv1.FieldValue_Time:
		return printTime(s.Time, kind.Time.AsTime())
	case *adminv1.FieldValue_End:
		return printTime(s.End, kind.End.AsTime())
	case *adminv1.FieldValue_Limit:
		if s.Limit != nil {
			return s.Limit(kind.Limit)
		}
		return cmp.Or(kind.Limit.GetStringValue(), strconv.FormatInt(int64(kind.Limit.GetNumberValue()), 10))
	}
	return value.GetText()
}

func printTime(format func(time.Time) string, moment time.Time) string {
	if format != nil {
		return format(moment)
	}
	return moment.Format(time.RFC3339)
}
