package fileformat

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/dates"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/sheets/spelling"
)

const (
	timeType  = "google.protobuf.Timestamp"
	limitType = "google.protobuf.Value"
	lineField = "line"
	// dateSuffix ends the name of the field that holds another's value as a date.
	dateSuffix = "_date"

	// Aliases may multiply a file, so reading has a budget. It is counted in small
	// values, and is more than any file needs that has no aliases.
	budgetPerByte = 4
	spareBudget   = 2_000_000
	recordCost    = 8
	bytesPerValue = 16
	// maxMergeDepth also stops a mapping that merges itself.
	maxMergeDepth = 32
)

// treeReader fills the state from parsed YAML or JSON. The admin API's messages
// are the schema, so the files have the API's shape and follow it as it grows.
type treeReader struct {
	*File
	order  DateOrder
	budget int
	// hasState is set once a document has been read.
	hasState bool
}

// place is where a value is, and on which line its record starts.
type place struct {
	field                string
	record, line, column int32
}

func newTreeReader(file *File, text string, options Options) *treeReader {
	return &treeReader{File: file, order: options.DateOrder, budget: budgetPerByte*len(text) + spareBudget}
}

// inFile is false of the fields that only mean something to a running server.
func inFile(field protoreflect.FieldDescriptor) bool {
	return !slices.Contains([]protoreflect.Name{lineField, "version", "last_used", "from_date", "until_date", "suspend_at_date"}, field.Name())
}

func (r *treeReader) refuse(node *yaml.Node, field, format string, args ...any) {
	if !r.Faults.full() {
		r.Faults.add(newFault(Position{node.Line, node.Column}, field, fmt.Errorf(format, args...)))
	}
}

// readState adds a top-level mapping to the state.
func (r *treeReader) readState(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return stopAt(Position{node.Line, node.Column}, FormatOption.errorf(
			"expected a mapping with any of %s; if the file is a sheet, give its format", fieldNames(r.State.ProtoReflect().Descriptor().Fields())))
	}
	if !r.hasState && isRules(node) {
		return errRulesFile
	}
	r.hasState = true
	r.readMessage(node, r.State.ProtoReflect(), "", 0)
	if r.budget < 0 {
		return stopAt(Position{}, errors.New("the aliases in the file repeat too much; write the records out"))
	}
	return nil
}

// errRulesFile says that the file is for package rules to read.
var errRulesFile = errors.New("the file holds rules")

func isRules(document *yaml.Node) bool {
	for pair := range slices.Chunk(document.Content, 2) {
		if pair[0].Value == "domain" || pair[0].Value == "descriptors" {
			return true
		}
	}
	return false
}

// follow resolves an alias. It gives nil for a null, and once reading should stop.
func (r *treeReader) follow(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	r.budget -= 1 + len(node.Value)/bytesPerValue
	if r.budget < 0 || r.Faults.full() || node.Tag == "!!null" {
		return nil
	}
	return node
}

// mapping is a message that is being filled from a mapping and those that it merges.
type mapping struct {
	message protoreflect.Message
	// record is the line of the record that the message is, or is part of.
	record int32
	// filled has a bit for the index of each field that a mapping has given.
	filled uint64
}

func (r *treeReader) readMessage(node *yaml.Node, message protoreflect.Message, name string, record int32) {
	if line := message.Descriptor().Fields().ByName(lineField); line != nil {
		record = int32(node.Line)
		message.Set(line, protoreflect.ValueOfInt32(record))
	}
	r.budget -= recordCost
	r.readMapping(node, &mapping{message: message, record: record}, name, 0)
}

// readMapping reads a mapping's own fields first, since they overrule those that it merges with "<<".
func (r *treeReader) readMapping(node *yaml.Node, into *mapping, name string, depth int) {
	fields := into.message.Descriptor().Fields()
	if node.Kind != yaml.MappingNode || depth > maxMergeDepth {
		r.refuse(node, name, "expected a mapping with the fields %s", fieldNames(fields))
		return
	}
	var merged []*yaml.Node
	filledBefore, own := into.filled, uint64(0)
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := cmp.Or(pair[0].Alias, pair[0]), r.follow(pair[1])
		if r.budget < 0 || r.Faults.full() {
			return
		}
		field := cmp.Or(fields.ByName(protoreflect.Name(key.Value)), fields.ByJSONName(key.Value))
		switch {
		case key.Tag == "!!merge" && value != nil && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
			r.budget -= len(value.Content)
		case key.Tag == "!!merge":
			merged = append(merged, pair[1])
		case field == nil && name == "" && holdsAnchors(key, pair[1]):
		case field == nil || !inFile(field):
			r.refuse(key, "", "unknown field %.60q; the fields here are %s", key.Value, fieldNames(fields))
		case own&(1<<field.Index()) != 0:
			r.refuse(key, key.Value, "this field is given twice; keep one")
		default:
			own |= 1 << field.Index()
			if value != nil && filledBefore&(1<<field.Index()) == 0 {
				r.readField(value, into, field)
			}
		}
	}
	into.filled |= own
	for _, other := range merged {
		other = r.follow(other)
		if other != nil {
			r.readMapping(other, into, name, depth+1)
		}
	}
}

// holdsAnchors is true of a top-level key that is only there to define what
// aliases refer to. A misspelt "accounts" whose first item has an anchor is not one.
func holdsAnchors(key, value *yaml.Node) bool {
	if strings.HasPrefix(key.Value, "x-") || strings.HasPrefix(key.Value, ".") || strings.HasPrefix(key.Value, "_") || value.Anchor != "" {
		return true
	}
	for i, child := range value.Content {
		if isKey := value.Kind == yaml.MappingNode && i%2 == 0; !isKey && child.Anchor == "" {
			return false
		}
	}
	return len(value.Content) > 0
}

func (r *treeReader) readField(node *yaml.Node, into *mapping, field protoreflect.FieldDescriptor) {
	name := string(field.Name())
	switch {
	case field.IsList():
		r.readList(node, into.message.Mutable(field).List(), name)
	case !isScalar(field):
		r.readMessage(node, into.message.Mutable(field).Message(), name, into.record)
	case node.Kind != yaml.ScalarNode:
		r.refuse(node, name, "expected a single value; if this is text, put it in quotes")
	default:
		r.places = append(r.places, place{name, into.record, int32(node.Line), int32(node.Column)})
		if value, err := r.readScalar(node, field); err != nil {
			r.refuse(node, name, "%w", err)
		} else {
			into.message.Set(field, value)
			r.keepDate(node.Value, into.message, field)
		}
	}
}

// keepDate passes on a time that was written as a date, since only the server knows the account's zone.
func (r *treeReader) keepDate(text string, message protoreflect.Message, field protoreflect.FieldDescriptor) {
	if field.Message() == nil || field.Message().FullName() != timeType {
		return
	}
	if dateField := message.Descriptor().Fields().ByName(field.Name() + dateSuffix); dateField != nil {
		if date := dates.Date(text, r.order); date != "" {
			message.Set(dateField, protoreflect.ValueOfString(date))
		}
	}
}

func (r *treeReader) readList(node *yaml.Node, list protoreflect.List, name string) {
	if node.Kind != yaml.SequenceNode {
		r.refuse(node, name, `expected a list; in YAML, start each item with "- "`)
		return
	}
	for _, item := range node.Content {
		item = r.follow(item)
		if item != nil {
			r.readItem(item, list, name)
		} else if r.budget < 0 || r.Faults.full() {
			return
		}
	}
}

func (r *treeReader) readItem(node *yaml.Node, list protoreflect.List, name string) {
	element, faultsBefore := list.NewElement(), len(r.Faults)
	r.readMessage(node, element.Message(), name, 0)
	if account, ok := element.Message().Interface().(*adminv1.Account); ok {
		for i := faultsBefore; i < len(r.Faults); i++ {
			r.Faults[i].Account = account.GetId()
		}
	}
	// A record with a fault is left out, since the server would find further faults in one that was
	// only half read. There are two exceptions. A plan stays because other records name it. An account
	// stays because it holds records that may be whole.
	if len(r.Faults) == faultsBefore || name == "accounts" || name == "plans" {
		list.Append(element)
	}
}

// isScalar is true of a field that a file spells as one value.
func isScalar(field protoreflect.FieldDescriptor) bool {
	return field.Message() == nil || field.Message().FullName() == timeType || field.Message().FullName() == limitType
}

// readScalar goes by the field's type and the text as written, never by the
// type that YAML would guess: the account 007 is not the number 7.
func (r *treeReader) readScalar(node *yaml.Node, field protoreflect.FieldDescriptor) (protoreflect.Value, error) {
	text := node.Value
	switch field.Kind() {
	case protoreflect.StringKind:
		if field.Name() == "id" && node.Tag == "!!float" && spelling.IsReformattedID(text) {
			return protoreflect.Value{}, fmt.Errorf("%.40s is ambiguous, as it looks like an id that was saved as a number; write the id in quotes", text)
		}
		if field.Name() == "billing_date" && text != "" {
			day, err := spelling.ReadDay(text, r.order)
			return protoreflect.ValueOfString(day), err
		}
		return protoreflect.ValueOfString(text), nil
	case protoreflect.BoolKind:
		value, err := spelling.ReadBool(text)
		return protoreflect.ValueOfBool(value), err
	case protoreflect.Int32Kind:
		value, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			err = fmt.Errorf("%.40q is not a whole number that fits in 32 bits", text)
		}
		return protoreflect.ValueOfInt32(int32(value)), err
	case protoreflect.EnumKind:
		return readEnum(text, field)
	}
	if field.Message().FullName() == timeType {
		moment, err := spelling.ReadTime(string(field.Name()), text, r.order)
		return protoreflect.ValueOfMessage(moment.ProtoReflect()), err
	}
	// Without quotes, 10.000 is ten to every other reader of the file.
	parse := spelling.ReadLimit
	if number, err := strconv.ParseFloat(text, 64); err == nil && node.Tag == "!!float" {
		text, parse = strconv.FormatFloat(number, 'f', -1, 64), adminmsg.ParseAmount
	} else if number, err := strconv.ParseInt(text, 0, 64); err == nil && node.Tag == "!!int" && !isDigits(text) {
		text = strconv.FormatInt(number, 10)
	}
	limit, err := parse(spelling.Trim(text))
	return protoreflect.ValueOfMessage(limit.ProtoReflect()), err
}

func enumOf(field protoreflect.FieldDescriptor, number protoreflect.EnumNumber) protoreflect.Enum {
	// The field is of a generated message, so its type is registered.
	enum, _ := protoregistry.GlobalTypes.FindEnumByName(field.Enum().FullName())
	return enum.New(number)
}

// readEnum takes viewer as well as ROLE_VIEWER.
func readEnum(text string, field protoreflect.FieldDescriptor) (protoreflect.Value, error) {
	var words []string
	for i := 1; i < field.Enum().Values().Len(); i++ {
		value := field.Enum().Values().Get(i)
		word := adminmsg.EnumWord(enumOf(field, value.Number()))
		if strings.EqualFold(text, word) || text == string(value.Name()) {
			return protoreflect.ValueOfEnum(value.Number()), nil
		}
		words = append(words, word)
	}
	return protoreflect.Value{}, fmt.Errorf("%.40q is not one of %s", text, strings.Join(words, ", "))
}

func fieldNames(fields protoreflect.FieldDescriptors) string {
	var names []string
	for i := range fields.Len() {
		if inFile(fields.Get(i)) {
			names = append(names, string(fields.Get(i).Name()))
		}
	}
	return strings.Join(names, ", ")
}
