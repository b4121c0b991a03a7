package fileformat

import (
	"regexp"
	"strconv"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

const (
	// exportedDocumentBytes keeps each document well within what Read takes.
	exportedDocumentBytes = 48 << 20

	// An export starts and ends with these comments, which other programs pass over.
	exportStart = "# rlsd export. It is whole if its last line says so."
	exportEnd   = "# End of the rlsd export."
)

var plainWord = regexp.MustCompile(`^[A-Za-z][\w.-]*$`)

// yamlWriter starts a new document whenever one has grown past documentBytes.
// It is our own because the library's encoder takes seven times as long.
type yamlWriter struct {
	textWriter
	documentBytes int
	listing       bool
}

func (w *yamlWriter) catalog(state *adminv1.State) error {
	w.put(exportStart, "\n")
	w.message(state.ProtoReflect(), "", "")
	return w.err
}

func (w *yamlWriter) account(account *adminv1.Account) error {
	if w.listing && w.written > w.documentBytes {
		w.written, w.listing = 0, false
		w.put("---\n")
	}
	if !w.listing {
		w.listing = true
		w.put("accounts:\n")
	}
	w.message(account.ProtoReflect(), "  - ", "    ")
	return w.err
}

func (w *yamlWriter) end() { w.put(exportEnd, "\n") }

// message starts its first line with lead, and the others with indent.
func (w *yamlWriter) message(message protoreflect.Message, lead, indent string) {
	for field, value := range fileFields(message) {
		w.put(lead, string(field.Name()))
		lead = indent
		switch {
		case field.IsList():
			w.put(":\n")
			itemLead, itemIndent := indent+"  - ", indent+"    "
			for i := range value.List().Len() {
				w.message(value.List().Get(i).Message(), itemLead, itemIndent)
			}
		case field.Name() == "yaml" && isPlainBlock(value.String()):
			w.put(": |\n")
			for line := range strings.Lines(value.String()) {
				w.put(indent, "  ", line)
			}
		case isScalar(field):
			w.put(": ", yamlScalar(scalarText(field, value)), "\n")
		default:
			w.put(":\n")
			w.message(value.Message(), indent+"  ", indent+"  ")
		}
	}
}

// isPlainBlock is true of lines that YAML reads back as they are from under a "|".
func isPlainBlock(text string) bool {
	return strings.TrimSpace(text)+"\n" == text && !strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) })
}

// yamlScalar quotes all but plain words. Go's escapes are a subset of YAML's.
func yamlScalar(text string, isText bool) string {
	if !isText {
		return text
	}
	switch strings.ToLower(text) {
	case "null", "true", "false", "yes", "no", "on", "off", "y", "n":
	default:
		if plainWord.MatchString(text) {
			return text
		}
	}
	return strconv.Quote(text)
}
