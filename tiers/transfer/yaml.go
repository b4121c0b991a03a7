package transfer

import (
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/reflect/protoreflect"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// The YAML library holds a whole document at a time, in about 30 times its size.
const (
	maxDocumentBytes      = 128 << 20
	exportedDocumentBytes = 48 << 20
)

var (
	yamlErrorLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	plainWord     = regexp.MustCompile(`^[A-Za-z][\w.-]*$`)
)

func (r *treeReader) readYAML(text string) error {
	for document := range strings.SplitSeq(text, "\n---") {
		if len(document) > maxDocumentBytes {
			return problemAt(Position{}, `a YAML document may be up to %d MiB; divide it with lines of "---", or use JSON or CSV`, maxDocumentBytes>>20)
		}
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return yamlProblem(err)
		}
		if root := document.Content[0]; root.Tag != "!!null" {
			if err := r.readState(root); err != nil {
				return err
			}
		}
	}
}

func yamlProblem(err error) Problems {
	var at Position
	message := err.Error()
	if match := yamlErrorLine.FindStringSubmatch(message); match != nil {
		at.Line, message = number(match[1]), message[len(match[0]):]
	}
	return problemAt(at, "not valid YAML here or just below: %s; indent with spaces, and quote text that has punctuation", message)
}

// writeYAML starts a new document whenever one has grown past documentBytes.
func writeYAML(out *textWriter, state *adminv1.State, documentBytes int) {
	catalog := &adminv1.State{Settings: state.GetSettings(), Plans: state.GetPlans(), Tokens: state.GetTokens()}
	writeYAMLMessage(out, catalog.ProtoReflect(), "", "")
	var documentStart int
	for i, account := range state.GetAccounts() {
		if i == 0 {
			out.put("accounts:\n")
		} else if out.written-documentStart > documentBytes {
			documentStart = out.written
			out.put("---\naccounts:\n")
		}
		writeYAMLMessage(out, account.ProtoReflect(), "  - ", "    ")
	}
}

// writeYAMLMessage starts its first line with lead, and the others with indent.
func writeYAMLMessage(out *textWriter, message protoreflect.Message, lead, indent string) {
	for field, value := range fileFields(message) {
		out.put(lead, string(field.Name()))
		lead = indent
		switch {
		case field.IsList():
			out.put(":\n")
			itemLead, itemIndent := indent+"  - ", indent+"    "
			for i := range value.List().Len() {
				writeYAMLMessage(out, value.List().Get(i).Message(), itemLead, itemIndent)
			}
		case isScalar(field):
			out.put(": ", yamlScalar(scalarText(field, value)), "\n")
		default:
			out.put(":\n")
			writeYAMLMessage(out, value.Message(), indent+"  ", indent+"  ")
		}
	}
}

// yamlScalar quotes all but plain words. Go's escapes are a subset of YAML's.
func yamlScalar(spelling string, isText bool) string {
	if !isText {
		return spelling
	}
	switch strings.ToLower(spelling) {
	case "null", "true", "false", "yes", "no", "on", "off", "y", "n":
	default:
		if plainWord.MatchString(spelling) {
			return spelling
		}
	}
	return strconv.Quote(spelling)
}
