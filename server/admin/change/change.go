// Package change says how a record differs from its earlier self, field by
// field, for reviews and the audit trail. It reads the admin API's messages by
// reflection, so it follows them as they grow.
package change

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// The types of change, by shorter names.
const (
	Added   = adminv1.ChangeType_CHANGE_TYPE_ADDED
	Edited  = adminv1.ChangeType_CHANGE_TYPE_EDITED
	Removed = adminv1.ChangeType_CHANGE_TYPE_REMOVED
)

// Between lists how a record changed. Either side may be nil.
func Between(before, after *adminv1.Subject) []*adminv1.Change {
	changes := OfAccount(before.GetAccount(), after.GetAccount())
	changes = appendChange(changes, before.GetPlan(), after.GetPlan())
	changes = appendChange(changes, before.GetToken(), after.GetToken())
	return appendChange(changes, before.GetSettings(), after.GetSettings())
}

// OfAccount lists how an account's terms, top-ups, keys and own fields changed. Either side may be nil.
func OfAccount(before, after *adminv1.Account) []*adminv1.Change {
	changes := appendChanges(nil, before.GetSubscriptions(), after.GetSubscriptions())
	changes = appendChanges(changes, before.GetContracts(), after.GetContracts())
	changes = appendChanges(changes, before.GetTopUps(), after.GetTopUps())
	changes = appendChanges(changes, before.GetKeys(), after.GetKeys())
	if fields := appendFields(nil, before.ProtoReflect(), after.ProtoReflect()); len(fields) > 0 {
		changes = append(changes, &adminv1.Change{Kind: "account", Type: Edited, Fields: fields})
	}
	return changes
}

func appendChanges[M proto.Message](changes []*adminv1.Change, before, after []M) []*adminv1.Change {
	for _, pair := range differing(before, after) {
		changes = appendChange(changes, pair.before, pair.after)
	}
	return changes
}

// appendChange takes a nil message for a side on which the thing does not exist.
func appendChange(changes []*adminv1.Change, before, after proto.Message) []*adminv1.Change {
	old, next := before.ProtoReflect(), after.ProtoReflect()
	if !old.IsValid() && !next.IsValid() {
		return changes
	}
	change, named := &adminv1.Change{Type: Edited, Fields: appendFields(nil, old, next)}, next
	switch {
	case !old.IsValid():
		change.Type = Added
	case !next.IsValid():
		change.Type, named = Removed, old
	case len(change.Fields) == 0:
		return changes
	}
	change.Kind = strings.ToLower(string(named.Descriptor().Name()))
	if boost := named.Descriptor().Fields().ByName("boost"); boost != nil && named.Get(boost).Bool() {
		change.Kind = "boost"
	} else if change.Kind == "topup" {
		change.Kind = "top-up"
	}
	change.Id, change.Product = textOf(named, "id")+textOf(named, "name"), textOf(named, "product")
	if change.Type != Edited {
		// The change's own heading already says these.
		change.Fields = slices.DeleteFunc(change.Fields, func(f *adminv1.FieldChange) bool { return f.Field == "product" || f.Field == "boost" })
	}
	return append(changes, change)
}

func textOf(message protoreflect.Message, name protoreflect.Name) string {
	if field := message.Descriptor().Fields().ByName(name); field != nil {
		return message.Get(field).String()
	}
	return ""
}

// isShown is false of the fields that name a thing, that are bookkeeping, or that are secret.
func isShown(field protoreflect.FieldDescriptor) bool {
	switch field.Name() {
	case "id", "name", "line", "version", "origin", "created", "last_used", "sha256", "secret":
		return false
	}
	return !field.IsList() && !field.IsMap()
}

func appendFields(changes []*adminv1.FieldChange, before, after protoreflect.Message) []*adminv1.FieldChange {
	fields := before.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case !isShown(field):
		case field.Name() == "limits":
			changes = appendLimits(changes, before.Get(field).Message().Interface().(*adminv1.Limits), after.Get(field).Message().Interface().(*adminv1.Limits))
		default:
			if old, next := valueOf(before, field), valueOf(after, field); old != next && !proto.Equal(old, next) {
				changes = append(changes, &adminv1.FieldChange{Field: string(field.Name()), Before: old, After: next})
			}
		}
	}
	return changes
}

// valueOf is nil for a field that is not set, is empty or is false.
func valueOf(message protoreflect.Message, field protoreflect.FieldDescriptor) *adminv1.FieldValue {
	if !message.Has(field) {
		return nil
	}
	switch value := message.Get(field).Interface().(type) {
	case string:
		if value != "" {
			return Text(value)
		}
	case bool:
		if value {
			return &adminv1.FieldValue{Kind: &adminv1.FieldValue_Flag{Flag: true}}
		}
	case int32:
		return Number(int64(value))
	case int64:
		return Number(value)
	case protoreflect.EnumNumber:
		if named := field.Enum().Values().ByNumber(value); named != nil {
			_, word, _ := strings.Cut(string(named.Name()), "_")
			return Text(strings.ToLower(word))
		}
	case protoreflect.Message:
		if value, ok := value.Interface().(*timestamppb.Timestamp); ok {
			if field.Name() == "until" || field.Name() == "expires" {
				return &adminv1.FieldValue{Kind: &adminv1.FieldValue_End{End: value}}
			}
			return Time(value)
		}
	}
	return nil
}

// Text is a field's value of that type.
func Text(text string) *adminv1.FieldValue {
	return &adminv1.FieldValue{Kind: &adminv1.FieldValue_Text{Text: text}}
}

// Number is a field's value of that type.
func Number(number int64) *adminv1.FieldValue {
	return &adminv1.FieldValue{Kind: &adminv1.FieldValue_Number{Number: number}}
}

// Time is a field's value of that type.
func Time(moment *timestamppb.Timestamp) *adminv1.FieldValue {
	return &adminv1.FieldValue{Kind: &adminv1.FieldValue_Time{Time: moment}}
}
