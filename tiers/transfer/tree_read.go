package transfer

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/reflect/protoreflect"

	"example.com/rlsd/internal/adminmsg"
)

const (
	timeType  = "google.protobuf.Timestamp"
	limitType = "google.protobuf.Value"
	lineField = "line"
	// spareNodes is how far aliases may grow a file beyond one value a byte.
	spareNodes = 100_000
)

// treeReader fills the state from parsed YAML or JSON. The admin API's messages
// are the schema, so the files have the API's shape and follow it as it grows.
type treeReader struct {
	*File
	order DateOrder
	// budget is the number of values that may still be read.
	budget int
}

func newTreeReader(file *File, text string, options Options) *treeReader {
	return &treeReader{File: file, order: options.DateOrder, budget: len(text) + spareNodes}
}

// inFile is false of the fields that only mean something to a running server.
func inFile(field protoreflect.FieldDescriptor) bool {
	return field.Name() != lineField && field.Name() != "version"
}

func positionOf(node *yaml.Node) Position {
	return Position{node.Line, node.Column}
}

// readState adds a top-level mapping to the state.
func (r *treeReader) readState(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return problemAt(positionOf(node), `expected a mapping with "accounts", "plans", "tokens" or "settings"; for a spreadsheet's file, pass --format csv`)
	}
	r.readMessage(node, r.State.ProtoReflect(), "", 0)
	if r.budget < 0 {
		return problemAt(Position{}, "the aliases in the file repeat too much; write the records out")
	}
	return nil
}

// follow resolves an alias. It gives nil for a null, and once the budget is spent.
func (r *treeReader) follow(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if r.budget -= 1 + len(node.Content); r.budget < 0 || node.Tag == "!!null" {
		return nil
	}
	return node
}

// readMessage reads a mapping. record is the line of the record that it is part of.
func (r *treeReader) readMessage(node *yaml.Node, message protoreflect.Message, name string, record int32) {
	fields := message.Descriptor().Fields()
	if node.Kind != yaml.MappingNode {
		r.Problems.add(positionOf(node), name, "expected a mapping with the fields %s", fieldNames(fields))
		return
	}
	if line := fields.ByName(lineField); line != nil {
		record = int32(node.Line)
		message.Set(line, protoreflect.ValueOfInt32(record))
	}
	var seen []protoreflect.FieldDescriptor
	for pair := range slices.Chunk(node.Content, 2) {
		key, field := pair[0], fields.ByName(protoreflect.Name(pair[0].Value))
		switch {
		case field == nil || !inFile(field):
			r.Problems.add(positionOf(key), "", "unknown field %.60q; the fields here are %s", key.Value, fieldNames(fields))
		case slices.Contains(seen, field):
			r.Problems.add(positionOf(key), key.Value, "this field is given twice; keep one")
		default:
			seen = append(seen, field)
			if value := r.follow(pair[1]); value != nil {
				r.readField(value, message, field, record)
			}
		}
	}
}

func (r *treeReader) readField(node *yaml.Node, message protoreflect.Message, field protoreflect.FieldDescriptor, record int32) {
	name := string(field.Name())
	switch {
	case field.IsList():
		r.readList(node, message.Mutable(field).List(), name)
	case !isScalar(field):
		r.readMessage(node, message.Mutable(field).Message(), name, record)
	case node.Kind != yaml.ScalarNode:
		r.Problems.add(positionOf(node), name, "expected a single value; if this is text, put it in quotes")
	default:
		r.places[record] = append(r.places[record], place{name, positionOf(node)})
		if value, err := r.readScalar(node, field); err != nil {
			r.Problems.add(positionOf(node), name, "%s", err)
		} else {
			message.Set(field, value)
		}
	}
}

func (r *treeReader) readList(node *yaml.Node, list protoreflect.List, name string) {
	if node.Kind != yaml.SequenceNode {
		r.Problems.add(positionOf(node), name, `expected a list; in YAML, start each item with "- "`)
		return
	}
	for _, item := range node.Content {
		if item = r.follow(item); item == nil {
			continue
		}
		element, problemsBefore := list.NewElement(), len(r.Problems)
		r.readMessage(item, element.Message(), name, 0)
		// The server would find more faults in a record that was only half read. But
		// others name a plan, and an account holds records that may be whole.
		if len(r.Problems) == problemsBefore || name == "accounts" || name == "plans" {
			list.Append(element)
		}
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
		return protoreflect.ValueOfString(text), nil
	case protoreflect.BoolKind:
		value, err := readBool(text)
		return protoreflect.ValueOfBool(value), err
	case protoreflect.Int32Kind:
		value, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			err = fmt.Errorf("%.40q is not a whole number that fits in 32 bits", text)
		}
		return protoreflect.ValueOfInt32(int32(value)), err
	case protoreflect.EnumKind:
		return readEnum(text, field.Enum())
	}
	if field.Message().FullName() == timeType {
		moment, err := readTime(string(field.Name()), text, r.order)
		return protoreflect.ValueOfMessage(moment.ProtoReflect()), err
	}
	// Without quotes, 10.000 is ten to every other reader of the file.
	parse := ReadLimit
	if number, err := strconv.ParseFloat(text, 64); err == nil && node.Tag == "!!float" {
		text, parse = strconv.FormatFloat(number, 'f', -1, 64), adminmsg.ParseLimit
	}
	limit, err := parse(text)
	return protoreflect.ValueOfMessage(limit.ProtoReflect()), err
}

// enumWord turns ROLE_VIEWER into viewer.
func enumWord(value protoreflect.EnumValueDescriptor) string {
	_, word, _ := strings.Cut(string(value.Name()), "_")
	return strings.ToLower(word)
}

func readEnum(text string, enum protoreflect.EnumDescriptor) (protoreflect.Value, error) {
	var words []string
	for i := 1; i < enum.Values().Len(); i++ {
		value := enum.Values().Get(i)
		if strings.EqualFold(text, enumWord(value)) || text == string(value.Name()) {
			return protoreflect.ValueOfEnum(value.Number()), nil
		}
		words = append(words, enumWord(value))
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
