package transfer

import (
	"iter"
	"strconv"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/rlsd/internal/adminmsg"
)

// The writers of YAML and JSON are our own because a backup's bytes must not
// change with a library's version, which protojson's do on purpose, and because
// the YAML library's encoder is too slow for large exports.

// fileFields gives what a file holds of a message, in the order of its definition.
func fileFields(message protoreflect.Message) iter.Seq2[protoreflect.FieldDescriptor, protoreflect.Value] {
	return func(yield func(protoreflect.FieldDescriptor, protoreflect.Value) bool) {
		fields := message.Descriptor().Fields()
		for i := range fields.Len() {
			field := fields.Get(i)
			// Settings are spelt out even when off, which also keeps them from being empty.
			written := message.Has(field) || message.Descriptor().Name() == "Settings"
			if written && inFile(field) && !yield(field, message.Get(field)) {
				return
			}
		}
	}
}

// scalarText spells a value, and says whether it is text, which may need quotes.
func scalarText(field protoreflect.FieldDescriptor, value protoreflect.Value) (spelling string, isText bool) {
	switch field.Kind() {
	case protoreflect.StringKind:
		return value.String(), true
	case protoreflect.BoolKind:
		return strconv.FormatBool(value.Bool()), false
	case protoreflect.Int32Kind:
		return strconv.FormatInt(value.Int(), 10), false
	case protoreflect.EnumKind:
		return enumWord(field.Enum().Values().ByNumber(value.Enum())), true
	}
	if limit, ok := value.Message().Interface().(*structpb.Value); ok {
		return adminmsg.FormatLimit(limit), limit.GetStringValue() != ""
	}
	return writeTime(value.Message().Interface().(*timestamppb.Timestamp)), true
}
