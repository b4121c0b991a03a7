package transfer

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/reflect/protoreflect"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// jsonParser turns JSON into the nodes that treeReader takes. The YAML library
// would refuse some valid JSON, such as an escaped emoji.
type jsonParser struct {
	*json.Decoder
	text string
	// at is the position of offset, which only moves forward.
	offset int
	at     Position
	// onAccount takes each account as it is parsed, so that no whole tree is held.
	onAccount func(*yaml.Node)
}

func (r *treeReader) readJSON(text string) error {
	parser := jsonParser{Decoder: json.NewDecoder(strings.NewReader(text)), text: text, at: Position{1, 1}}
	// Checking first gives exact offsets, and bounds the depth of what follows.
	if malformed, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(ignoredJSON))); ok {
		return problemAt(parser.advance(int(malformed.Offset)-1), "not valid JSON: %s", malformed)
	}
	parser.UseNumber()
	state := r.State.ProtoReflect()
	accounts := state.Mutable(state.Descriptor().Fields().ByName("accounts")).List()
	parser.onAccount = func(node *yaml.Node) {
		r.readList(&yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{node}}, accounts, "accounts")
	}
	return r.readState(parser.value(false))
}

type ignoredJSON struct{}

func (*ignoredJSON) UnmarshalJSON([]byte) error { return nil }

func (p *jsonParser) advance(offset int) Position {
	passed := p.text[p.offset:offset]
	if last := strings.LastIndexByte(passed, '\n'); last >= 0 {
		p.at = Position{p.at.Line + strings.Count(passed, "\n"), 1}
		passed = passed[last+1:]
	}
	p.offset = offset
	p.at.Column += utf8.RuneCountInString(passed)
	return p.at
}

// value parses the next value of text that is known to be valid.
func (p *jsonParser) value(isAccounts bool) *yaml.Node {
	rest := strings.TrimLeft(p.text[p.InputOffset():], " \t\r\n,:")
	at := p.advance(len(p.text) - len(rest))
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: at.Line, Column: at.Column}
	token, _ := p.Token()
	switch token := token.(type) {
	case json.Delim:
		node.Kind = yaml.SequenceNode
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		for p.More() {
			switch {
			case node.Kind == yaml.MappingNode:
				key := p.value(false)
				node.Content = append(node.Content, key, p.value(key.Value == "accounts"))
			case isAccounts:
				p.onAccount(p.value(false))
			default:
				node.Content = append(node.Content, p.value(false))
			}
		}
		_, _ = p.Token()
	case string:
		node.Value = token
	case json.Number:
		node.Value, node.Tag = token.String(), "!!float"
	case bool:
		node.Value = fmt.Sprint(token)
	default:
		node.Tag = "!!null"
	}
	return node
}

// writeJSON puts each plan, token and account on a line of its own.
func writeJSON(out *textWriter, state *adminv1.State) {
	writeJSONMessage(out, state.ProtoReflect(), "\n")
	out.put("\n")
}

// writeJSONMessage indents its fields and their items if newline is not empty.
func writeJSONMessage(out *textWriter, message protoreflect.Message, newline string) {
	var fieldStart, itemStart, comma string
	if newline != "" {
		fieldStart, itemStart = newline+"  ", newline+"    "
	}
	out.put("{")
	for field, value := range fileFields(message) {
		out.put(comma, fieldStart, `"`, string(field.Name()), `":`)
		comma = ","
		switch {
		case field.IsList():
			out.put("[")
			for i := range value.List().Len() {
				if i > 0 {
					out.put(",")
				}
				out.put(itemStart)
				writeJSONMessage(out, value.List().Get(i).Message(), "")
			}
			out.put(fieldStart + "]")
		case field.Enum() != nil:
			// Under its full name, so that the admin API takes the file as it is.
			out.put(jsonScalar(string(field.Enum().Values().ByNumber(value.Enum()).Name()), true))
		case isScalar(field):
			out.put(jsonScalar(scalarText(field, value)))
		default:
			writeJSONMessage(out, value.Message(), "")
		}
	}
	out.put(newline + "}")
}

func jsonScalar(spelling string, isText bool) string {
	if !isText {
		return spelling
	}
	quoted, _ := json.Marshal(spelling)
	return string(quoted)
}
