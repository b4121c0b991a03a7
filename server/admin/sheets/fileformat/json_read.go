package fileformat

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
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
	// nodes counts those that are held. Parsing stops once there are too many.
	nodes int
}

const maxJSONNodes = 2_000_000

func (r *treeReader) readJSON(text string) error {
	parser := jsonParser{Decoder: json.NewDecoder(strings.NewReader(text)), text: text, at: Position{1, 1}}
	// Checking first gives exact offsets, and bounds the depth of what follows.
	if malformed, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(ignoredJSON))); ok {
		return stopAt(parser.advance(max(0, int(malformed.Offset)-1)), fmt.Errorf("not valid JSON: %w", malformed))
	}
	parser.UseNumber()
	state := r.State.ProtoReflect()
	accounts := state.Mutable(state.Descriptor().Fields().ByName("accounts")).List()
	parser.onAccount = func(node *yaml.Node) {
		if account := r.follow(node); account != nil {
			r.readItem(account, accounts, "accounts")
		}
	}
	root := parser.value(false)
	if parser.nodes > maxJSONNodes {
		return stopAt(parser.at, fmt.Errorf("one account, or all that is not an account, may hold up to %d values", maxJSONNodes))
	}
	return r.readState(root)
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
	p.nodes++
	switch token := token.(type) {
	case json.Delim:
		node.Kind = yaml.SequenceNode
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		for p.More() && p.nodes <= maxJSONNodes {
			switch {
			case node.Kind == yaml.MappingNode:
				key := p.value(false)
				node.Content = append(node.Content, key, p.value(key.Value == "accounts"))
			case isAccounts:
				held := p.nodes
				account := p.value(false)
				if p.nodes <= maxJSONNodes {
					p.onAccount(account)
					p.nodes = held
				}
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
