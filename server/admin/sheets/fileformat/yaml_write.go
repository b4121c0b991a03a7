package fileformat

import (
	"bufio"
	"regexp"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/sheets/spelling"
)

const (
	// exportedDocumentBytes keeps each document well within what Read takes.
	exportedDocumentBytes = 48 << 20

	// An export starts and ends with these comments, which other programs pass over.
	exportStart = "# rlsd export. It is whole if its last line says so."
	exportEnd   = "# End of the rlsd export."
)

var plainWord = regexp.MustCompile(`^[A-Za-z][\w.-]*$`)

// yamlWriter starts a new document whenever the accounts in one have grown past documentBytes.
// It lays out the text itself, because the YAML library's encoder makes an export several times slower.
type yamlWriter struct {
	out           *bufio.Writer
	documentBytes int
	// listedBytes is the size of the present document's list of accounts.
	listedBytes int
}

func (w *yamlWriter) catalog(state *adminv1.State) error {
	_, err := w.out.Write(appendFields([]byte(exportStart+"\n"), state.ProtoReflect(), 0, false))
	return err
}

func (w *yamlWriter) accounts(accounts []*adminv1.Account) error {
	for _, account := range accounts {
		text := w.out.AvailableBuffer()
		if w.listedBytes > w.documentBytes {
			text, w.listedBytes = append(text, "---\n"...), 0
		}
		if w.listedBytes == 0 {
			text = append(text, "accounts:\n"...)
		}
		text = appendItem(text, account.ProtoReflect(), 1)
		w.listedBytes += len(text)
		if _, err := w.out.Write(text); err != nil {
			return err
		}
	}
	return nil
}

func (w *yamlWriter) end() { _, _ = w.out.WriteString(exportEnd + "\n") }

// appendFields appends the fields that are set, in the order of their definition. It is the reverse
// of treeReader. If afterDash is set, the first field goes on the line that a list's item has begun.
func appendFields(text []byte, message protoreflect.Message, depth int, afterDash bool) []byte {
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if !message.Has(field) {
			continue
		}
		if !afterDash {
			text = appendIndent(text, depth)
		}
		text, afterDash = append(append(text, field.Name()...), ':'), false
		switch value := message.Get(field); {
		case field.IsList():
			text = append(text, '\n')
			for j := range value.List().Len() {
				text = appendItem(text, value.List().Get(j).Message(), depth+1)
			}
		case isScalar(field):
			text = appendScalar(append(text, ' '), field, value, depth+1)
		default:
			start := len(text)
			if text = appendFields(append(text, '\n'), value.Message(), depth+1, false); len(text) == start+1 {
				text = append(text[:start], " {}\n"...)
			}
		}
	}
	if afterDash {
		text = append(text, "{}\n"...)
	}
	return text
}

func appendItem(text []byte, item protoreflect.Message, depth int) []byte {
	return appendFields(append(appendIndent(text, depth), "- "...), item, depth+1, true)
}

func appendIndent(text []byte, depth int) []byte {
	for range depth {
		text = append(text, "  "...)
	}
	return text
}

// appendScalar appends a value and ends its line.
func appendScalar(text []byte, field protoreflect.FieldDescriptor, value protoreflect.Value, depth int) []byte {
	switch held := value.Interface().(type) {
	case protoreflect.Message:
		if moment, isTime := held.Interface().(*timestamppb.Timestamp); isTime {
			return appendText(text, spelling.WriteTime(moment), depth)
		}
		return append(append(text, adminmsg.FormatAmount(held.Interface().(*structpb.Value))...), '\n')
	case protoreflect.EnumNumber:
		return appendText(text, adminmsg.EnumWord(enumOf(field, held)), depth)
	case string:
		return appendText(text, held, depth)
	}
	return append(append(text, value.String()...), '\n')
}

// appendText quotes whatever some reader could take for another type. Those of YAML 1.1 take "no" for false.
func appendText(text []byte, value string, depth int) []byte {
	switch {
	case isPlainBlock(value):
		text = append(text, "|\n"...)
		for line := range strings.Lines(value) {
			if line != "\n" {
				text = appendIndent(text, depth)
			}
			text = append(text, line...)
		}
		return text
	case plainWord.MatchString(value) && !isReserved(value):
		return append(append(text, value...), '\n')
	}
	// Each of Go's escapes means the same in YAML.
	return append(strconv.AppendQuote(text, value), '\n')
}

func isReserved(word string) bool {
	switch strings.ToLower(word) {
	case "null", "true", "false", "yes", "no", "on", "off", "y", "n", "t", "f":
		return true
	}
	return false
}

// isPlainBlock is true of lines, such as those of a rules file, that read well under a "|".
func isPlainBlock(text string) bool {
	return len(text) > 1 && text[len(text)-1] == '\n' && strings.TrimSpace(text) == text[:len(text)-1] &&
		!strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) })
}
