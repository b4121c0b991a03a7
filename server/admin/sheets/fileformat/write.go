package fileformat

import (
	"bufio"
	"fmt"
	"io"
	"iter"
	"strconv"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
)

// Writer writes an export part by part, and gives the same bytes for the same
// state. Until Close, what it has written is refused by Read.
type Writer struct {
	out    *bufio.Writer
	format formatWriter
	parts  int
}

// formatWriter writes to a buffer, which keeps its first error for Close.
type formatWriter interface {
	// catalog takes all but the accounts, and is called first.
	catalog(*adminv1.State) error
	account(*adminv1.Account) error
	end()
}

// NewWriter writes YAML, JSON or CSV.
func NewWriter(destination io.Writer, format Format) (*Writer, error) {
	w := &Writer{out: bufio.NewWriterSize(destination, 64<<10)}
	switch format {
	case YAML:
		w.format = &yamlWriter{textWriter: textWriter{out: w.out}, documentBytes: exportedDocumentBytes}
	case JSON:
		w.format = &jsonWriter{textWriter: textWriter{out: w.out}}
	case CSV:
		w.format = newCSVWriter(w.out)
	default:
		return nil, fmt.Errorf("unknown format %q; use yaml, json or csv", format)
	}
	return w, nil
}

// Add writes the next part. Only the first may hold more than accounts.
func (w *Writer) Add(part *adminv1.State) error {
	if w.parts++; w.parts == 1 {
		if err := w.format.catalog(withoutAccounts(part)); err != nil {
			return err
		}
	}
	for _, account := range part.GetAccounts() {
		if err := w.format.account(account); err != nil {
			return err
		}
	}
	return nil
}

// Close marks the export as whole.
func (w *Writer) Close() error {
	w.format.end()
	return w.out.Flush()
}

func withoutAccounts(state *adminv1.State) *adminv1.State {
	catalog := &adminv1.State{}
	for field, value := range state.ProtoReflect().Range {
		if field.Name() != "accounts" {
			catalog.ProtoReflect().Set(field, value)
		}
	}
	return catalog
}

// textWriter keeps its first error.
type textWriter struct {
	out *bufio.Writer
	// written counts the bytes given to put.
	written int
	err     error
}

func (w *textWriter) put(texts ...string) {
	for _, text := range texts {
		_, w.err = w.out.WriteString(text)
		w.written += len(text)
	}
}

// fileFields gives what a file holds of a message, in the order of its definition.
func fileFields(message protoreflect.Message) iter.Seq2[protoreflect.FieldDescriptor, protoreflect.Value] {
	return func(yield func(protoreflect.FieldDescriptor, protoreflect.Value) bool) {
		fields := message.Descriptor().Fields()
		for i := range fields.Len() {
			field := fields.Get(i)
			// Shadow mode is spelt out even when off, which also keeps the settings from being empty.
			written := message.Has(field) || (message.Descriptor().Name() == "Settings" && !field.HasPresence())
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
		return adminmsg.EnumWord(enumOf(field, value.Enum())), true
	}
	if limit, ok := value.Message().Interface().(*structpb.Value); ok {
		return adminmsg.FormatLimit(limit), limit.GetStringValue() != ""
	}
	return writeTime(value.Message().Interface().(*timestamppb.Timestamp)), true
}
