package audit

import (
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	auditv1 "example.com/rlsd/gen/rlsd/audit/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
)

// Lines is an entry that says its change in words. account may be empty.
func Lines(account string, lines ...string) *auditv1.Entry {
	return &auditv1.Entry{Account: account, Lines: lines}
}

// OfAccount is the entry for a change of an account, or nil if only what an import
// remembers has changed. Either side is nil if the account does not exist then.
func OfAccount(id string, before, after *tiersv1.Account) *auditv1.Entry {
	before, after = withoutHidden(before), withoutHidden(after)
	if before != nil && after != nil {
		dropUnchangedItems(before.ProtoReflect(), after.ProtoReflect())
		if proto.Equal(before, after) {
			return nil
		}
	}
	subject := func(account *tiersv1.Account) *auditv1.Subject {
		if account == nil {
			return nil
		}
		return &auditv1.Subject{Kind: &auditv1.Subject_Account{Account: account}}
	}
	return &auditv1.Entry{Account: id, Before: subject(before), After: subject(after)}
}

// withoutHidden copies an account without the hashes of its keys and the rows that imports remember.
func withoutHidden(account *tiersv1.Account) *tiersv1.Account {
	if account == nil {
		return nil
	}
	account = proto.CloneOf(account)
	account.ImportedRows = nil
	for _, key := range account.Keys {
		key.Sha256 = nil
	}
	return account
}

// dropUnchangedItems removes the terms and keys that are the same on both sides. It
// goes through every list whose items have an id, so it follows the account as that grows.
func dropUnchangedItems(before, after protoreflect.Message) {
	fields := before.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if !field.IsList() || field.Message() == nil || !before.Has(field) || !after.Has(field) {
			continue
		}
		if id := field.Message().Fields().ByName("id"); id != nil {
			dropCommon(before.Mutable(field).List(), after.Mutable(field).List(), id)
		}
	}
}

func dropCommon(before, after protoreflect.List, id protoreflect.FieldDescriptor) {
	earlier := make(map[string]protoreflect.Message, before.Len())
	for i := range before.Len() {
		item := before.Get(i).Message()
		earlier[item.Get(id).String()] = item
	}
	unchanged := map[string]bool{}
	for i := range after.Len() {
		item := after.Get(i).Message()
		if old, found := earlier[item.Get(id).String()]; found && looksTheSame(old, item) {
			unchanged[item.Get(id).String()] = true
		}
	}
	for _, list := range []protoreflect.List{before, after} {
		kept := 0
		for i := range list.Len() {
			if item := list.Get(i); !unchanged[item.Message().Get(id).String()] {
				list.Set(kept, item)
				kept++
			}
		}
		list.Truncate(kept)
	}
}

// looksTheSame ignores what made an item and when. An import that adopts a term sets those, and changes nothing else.
func looksTheSame(a, b protoreflect.Message) bool {
	fields := a.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if field.Name() != "origin" && field.Name() != "source" && field.Name() != "created" && !a.Get(field).Equal(b.Get(field)) {
			return false
		}
	}
	return true
}

// Plan is a plan as one side of an entry, or nil if plan is.
func Plan(name string, version int64, plan *tiersv1.Plan) *auditv1.Subject {
	if plan == nil {
		return nil
	}
	return &auditv1.Subject{Name: name, Version: version, Kind: &auditv1.Subject_Plan{Plan: plan}}
}

// Token is a token as one side of an entry, or nil if token is.
func Token(name string, token *tiersv1.Token) *auditv1.Subject {
	if token == nil {
		return nil
	}
	token = proto.CloneOf(token)
	token.Sha256 = nil
	return &auditv1.Subject{Name: name, Kind: &auditv1.Subject_Token{Token: token}}
}

// Key is a key that no account holds, as one side of an entry.
func Key(key *tiersv1.Key) *auditv1.Subject {
	key = proto.CloneOf(key)
	key.Sha256 = nil
	return &auditv1.Subject{Kind: &auditv1.Subject_Key{Key: key}}
}

// Settings is the settings as one side of an entry.
func Settings(settings *tiersv1.Settings) *auditv1.Subject {
	return &auditv1.Subject{Kind: &auditv1.Subject_Settings{Settings: settings}}
}

// Described is any other thing as one side of an entry. id may be empty.
func Described(kind, id string, fields ...*auditv1.Field) *auditv1.Subject {
	return &auditv1.Subject{Name: id, Kind: &auditv1.Subject_Description{Description: &auditv1.Description{Kind: kind, Fields: fields}}}
}

// Text is a field of a described thing.
func Text(name, text string) *auditv1.Field {
	return &auditv1.Field{Name: name, Value: &auditv1.Field_Text{Text: text}}
}

// Creates says whether an entry is that of a new thing.
func Creates(entry *auditv1.Entry) bool {
	if len(entry.Lines) > 0 {
		return strings.HasPrefix(entry.Lines[0], "+")
	}
	return entry.Before == nil
}

// removes says whether an entry is that of a deleted thing. The first line alone
// does not tell, since it also starts with "-" when a damaged record is replaced.
func removes(entry *auditv1.Entry) bool {
	return entry.After == nil && (len(entry.Lines) == 0 || strings.HasPrefix(entry.Lines[0], "-"))
}
