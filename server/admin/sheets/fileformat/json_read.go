package fileformat

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// jsonParser turns JSON that is known to be valid into the nodes that treeReader takes. The YAML
// library would refuse some valid JSON, such as an escaped emoji. Taking the tokens from a
// json.Decoder would make reading a large export half as long again.
type jsonParser struct {
	text string
	// next is the offset of the first byte that has not been parsed.
	next int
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
	parser := jsonParser{text: text, at: Position{1, 1}}
	// Checking first gives exact offsets, and bounds the depth of what follows.
	if malformed, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(ignoredJSON))); ok {
		return stopAt(parser.advance(max(0, int(malformed.Offset)-1)), fmt.Errorf("not valid JSON: %w", malformed))
	}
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

// peek passes over blanks and separators, and returns the byte that follows them.
func (p *jsonParser) peek() byte {
	for strings.IndexByte(" \t\r\n,:", p.text[p.next]) >= 0 {
		p.next++
	}
	return p.text[p.next]
}

// value parses the next value.
func (p *jsonParser) value(isAccounts bool) *yaml.Node {
	first := p.peek()
	at := p.advance(p.next)
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: at.Line, Column: at.Column}
	p.nodes++
	switch first {
	case '{':
		node.Kind = yaml.MappingNode
		p.fill(node, false)
	case '[':
		node.Kind = yaml.SequenceNode
		p.fill(node, isAccounts)
	case '"':
		node.Value = p.quoted()
	case 'n':
		p.word()
		node.Tag = "!!null"
	case 't', 'f':
		node.Value = p.word()
	default:
		node.Value, node.Tag = p.word(), "!!float"
	}
	return node
}

// fill parses an object or an array, from its opening bracket to its closing one.
func (p *jsonParser) fill(node *yaml.Node, isAccounts bool) {
	for p.next++; p.nodes <= maxJSONNodes; {
		switch next := p.peek(); {
		case next == '}' || next == ']':
			p.next++
			return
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
}

// quoted parses a string. It leaves one with escapes to the library.
func (p *jsonParser) quoted() string {
	start, escaped := p.next, false
	for p.next++; p.text[p.next] != '"'; p.next++ {
		if p.text[p.next] == '\\' {
			p.next, escaped = p.next+1, true
		}
	}
	p.next++
	if plain := p.text[start+1 : p.next-1]; !escaped && utf8.ValidString(plain) {
		return plain
	}
	var text string
	_ = json.Unmarshal([]byte(p.text[start:p.next]), &text) // The whole file was checked.
	return text
}

// word parses a number, true, false or null.
func (p *jsonParser) word() string {
	start := p.next
	for p.next < len(p.text) && strings.IndexByte(" \t\r\n,]}", p.text[p.next]) < 0 {
		p.next++
	}
	return p.text[start:p.next]
}
