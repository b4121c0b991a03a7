package rules

import (
	"bytes"
	"iter"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// maxItems bounds the YAML library's tree, which takes some 300 bytes for
	// each item, however short. A rule counts as six items, or as eleven if it is
	// written on one line, so this leaves room for maxDescriptors rules in either style.
	maxItems = 16 * maxDescriptors

	// An alias is read again wherever it is used, so a small file can stand for a
	// huge one. Each node that is read therefore spends its length and a fixed
	// cost from one budget. Metadata costs more, since it is kept in two forms.
	expansionBudget = 96 << 20
	nodeCost        = 24
	metadataCost    = 256
)

// countItems returns an upper bound on the settings and list items in text, without parsing it.
func countItems(text []byte) (items int) {
	for _, mark := range []string{":", ",", "[", "{", "?", "- ", "-\t", "-\r", "-\n", "-\x00", "-\xc2", "-\xe2"} {
		items += bytes.Count(text, []byte(mark))
	}
	return items
}

// yamlReader walks the YAML library's tree, which unlike its decoder gives
// every fault a line. It expands aliases and merge keys within a budget.
type yamlReader struct {
	file   string
	faults Faults
	budget int
	nodes  int
}

func (r *yamlReader) at(n *yaml.Node) Position { return Position{r.file, n.Line} }

func (r *yamlReader) stopped() bool { return r.budget < 0 || r.faults.full() }

// stop reports a fault after which nothing more is worth reading.
func (r *yamlReader) stop(n *yaml.Node, format string, args ...any) {
	if !r.stopped() {
		r.faults.add(r.at(n), format, args...)
	}
	r.budget = -1
}

func (r *yamlReader) spend(n *yaml.Node, cost int) {
	if cost > r.budget {
		r.stop(n, "the rules are too large once their aliases and metadata are expanded: the limit is %d MiB of memory", expansionBudget>>20)
	} else {
		r.budget -= cost
	}
}

// resolve returns what an alias stands for, and any other node as it is.
func (r *yamlReader) resolve(n *yaml.Node) *yaml.Node {
	target := n
	if n.Kind == yaml.AliasNode {
		target = n.Alias
	}
	r.spend(n, nodeCost+len(target.Value))
	return target
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

// fields yields the keys and values of a mapping. Its own come first, and then
// those that a merge key (<<) adds.
func (r *yamlReader) fields(mapping *yaml.Node, what string) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		// The mappings are read one after another, and turn numbers them. For each key, setBy holds the turn of
		// the last mapping that had it.
		setBy := map[string]int{}
		pending := []*yaml.Node{mapping}
		for turn := 1; len(pending) > 0 && !r.stopped(); turn++ {
			n := pending[len(pending)-1]
			pending = pending[:len(pending)-1]
			if n.Kind != yaml.MappingNode {
				r.faults.add(r.at(n), `%s must be a mapping, with lines such as "name: value"`, what)
				continue
			}
			for i := 0; i < len(n.Content) && !r.stopped(); i += 2 {
				key, value := r.resolve(n.Content[i]), r.resolve(n.Content[i+1])
				earlier := setBy[key.Value]
				setBy[key.Value] = turn
				switch {
				case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
					for _, item := range slices.Backward(r.items(key, value)) {
						pending = append(pending, item)
					}
				case key.Tag == "!!merge":
					pending = append(pending, value)
				case key.Kind != yaml.ScalarNode:
					r.faults.add(r.at(key), "a key must be a word, not a list or a mapping")
				case earlier == turn:
					r.faults.add(r.at(key), `%.40q is set twice in %s; if a new item starts here, put "- " before it`, key.Value, what)
				case earlier == 0 && !yield(key, value):
					return
				}
			}
		}
	}
}

func (r *yamlReader) items(key, list *yaml.Node) []*yaml.Node {
	if isNull(list) || r.stopped() {
		return nil
	}
	if list.Kind != yaml.SequenceNode {
		r.faults.add(r.at(key), `%s must be a list, with "- " before each item`, key.Value)
		return nil
	}
	items := make([]*yaml.Node, len(list.Content))
	for i, item := range list.Content {
		items[i] = r.resolve(item)
	}
	return items
}

// text returns a scalar as it was spelled, so that 010 and 1.10 match those very values.
func (r *yamlReader) text(key, value *yaml.Node) string {
	if value.Kind != yaml.ScalarNode {
		r.faults.add(r.at(key), "%s must be text; quote it if it has brackets", key.Value)
	} else if !isNull(value) {
		return value.Value
	}
	return ""
}

func (r *yamlReader) flag(key, value *yaml.Node) (flag bool) {
	if value.Decode(&flag) != nil {
		r.faults.add(r.at(key), "%s must be true or false, with no quotes", key.Value)
	}
	return flag
}

func (r *yamlReader) number(key, value *yaml.Node, least, most uint64) uint64 {
	digits := strings.TrimPrefix(value.Value, "+")
	// Helm writes a million as 1e+06. A plain 1.000 is refused, since some mean a thousand by it.
	if strings.ContainsAny(digits, "eE") {
		if float, err := strconv.ParseFloat(digits, 64); err == nil {
			digits = strconv.FormatFloat(float, 'f', -1, 64)
		}
	}
	number, err := strconv.ParseUint(digits, 0, 64)
	if err != nil || number < least || number > most {
		r.faults.add(r.at(key), "%s must be a whole number from %d to %d, not %.40q", key.Value, least, most, value.Value)
	}
	return number
}
