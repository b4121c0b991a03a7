package rules

import (
	"bytes"
	"errors"
	"io"
	"math"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"

	"example.com/rlsd/internal/quota"
)

// File is a YAML file. Each of its documents is one Config.
type File struct {
	Name string
	Text []byte
}

// MaxBytes is the most that the files of one load may hold together.
const MaxBytes = 32 << 20

// yamlError has the groups line, message, and the name of an alias that has no anchor.
var yamlError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(unknown anchor '(.*)' referenced|.*)`)

// ParseYAML reads files, and leaves it to Build to check what they mean. Its error is a Faults.
func ParseYAML(files []File) ([]*Config, error) {
	r := yamlReader{budget: expansionBudget}
	var configs []*Config
	var size, items int
	for _, file := range files {
		r.file = file.Name
		size += len(file.Text)
		if size > MaxBytes {
			r.faults.add(Position{File: file.Name}, "the rules are too large: the limit is %d MiB in all", MaxBytes>>20)
			break
		}
		fileItems := countItems(file.Text)
		items += fileItems
		if items > maxItems {
			r.faults.add(Position{File: file.Name}, "the rules are too large: the limit is %d colons, commas, dashes and opening brackets in all", maxItems)
			break
		}
		// A file may always be read once, whatever its size. The budget is for what aliases add.
		r.budget += len(file.Text) + 2*nodeCost*fileItems
		configs = append(configs, r.readFile(file)...)
		if r.stopped() {
			break
		}
	}
	if r.faults != nil {
		return nil, r.faults
	}
	return configs, nil
}

// readFile reads one file. If the file has faults and also has odd blanks, it reports only the blanks, since they
// are the likely cause. See oddBlanks.
func (r *yamlReader) readFile(file File) []*Config {
	earlier := len(r.faults)
	configs := r.documents(file.Text)
	if len(r.faults) > earlier {
		if blanks := oddBlanks(file); blanks != nil {
			r.faults = append(r.faults[:earlier], blanks[:min(len(blanks), maxFaults-earlier)]...)
		}
	}
	return configs
}

func (r *yamlReader) documents(text []byte) (configs []*Config) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for !r.stopped() {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			// A file is also empty for a moment while it is rewritten, which must not lift its limits.
			if configs == nil {
				r.faults.add(Position{r.file, 1}, "the file has no domain; delete it if it should hold no rules")
			}
			break
		} else if err != nil {
			r.syntaxError(text, err)
			break
		}
		if root := document.Content[0]; !isNull(root) {
			configs = append(configs, r.config(root))
		}
	}
	return configs
}

func (r *yamlReader) syntaxError(text []byte, err error) {
	match := yamlError.FindStringSubmatch(err.Error())
	// The library's error has no line number in two cases: a fault on line 1, and an unknown alias. It
	// takes an unquoted wildcard for an alias, so that case is common, and the line is looked up here.
	line, _ := strconv.Atoi(match[1])
	if before, _, found := bytes.Cut(text, []byte("*"+match[3])); found && match[3] != "" {
		line = 1 + bytes.Count(before, []byte("\n"))
	}
	r.faults.add(Position{r.file, max(line, 1)},
		"not valid YAML here or below: %.200s; indent with spaces, and quote a value that starts with * or other punctuation", match[2])
}

func (r *yamlReader) config(n *yaml.Node) *Config {
	c := &Config{At: r.at(n)}
	for key, value := range r.fields(n, "a rules file") {
		switch key.Value {
		case "domain":
			c.Domain, c.At = r.text(key, value), r.at(key)
		case "name":
			// Envoy Gateway writes the name of its xDS resource here. It has no effect on the rules.
			r.text(key, value)
		case "account_quota":
			if !isNull(value) {
				c.AccountQuota = new(r.flag(key, value))
			}
		case "descriptors":
			c.Descriptors = r.descriptors(key, value, 1)
		default:
			r.unexpected(key)
		}
	}
	return c
}

func (r *yamlReader) descriptors(key, list *yaml.Node, depth int) []Descriptor {
	items := r.items(key, list)
	if len(items) == 0 {
		return nil
	}
	r.nodes += len(items)
	if r.nodes > maxDescriptors {
		r.stop(key, "there are too many descriptors: the limit is %d, once aliases are expanded", maxDescriptors)
		return nil
	}
	if depth > maxDepth {
		r.stop(key, "descriptors may be nested up to %d deep", maxDepth)
		return nil
	}
	descriptors := make([]Descriptor, len(items))
	for i, item := range items {
		r.descriptor(&descriptors[i], item, depth)
	}
	return descriptors
}

func (r *yamlReader) descriptor(d *Descriptor, n *yaml.Node, depth int) {
	d.At = r.at(n)
	for key, value := range r.fields(n, "a descriptor") {
		switch key.Value {
		case "key":
			d.Key = r.text(key, value)
		case "value":
			d.Value = r.text(key, value)
		case "rate_limit":
			if value.Kind == yaml.SequenceNode {
				r.faults.add(r.at(key), "rate_limit holds one window; for a list, write rate_limits")
			} else if !isNull(value) {
				d.RateLimit = new(r.rateLimit(value))
			}
		case "rate_limits":
			for _, item := range r.items(key, value) {
				d.RateLimits = append(d.RateLimits, r.rateLimit(item))
			}
		case "descriptors":
			d.Descriptors = r.descriptors(key, value, depth+1)
		case "charge":
			d.Charge = r.amounts(key, value)
		case "reserve":
			d.Reserve = r.amounts(key, value)
		case "shadow_mode":
			d.ShadowMode = r.flag(key, value)
		case "quota_mode":
			d.QuotaMode = r.flag(key, value)
		case "share_threshold":
			d.ShareThreshold = r.flag(key, value)
		case "detailed_metric":
			d.DetailedMetric = r.flag(key, value)
		case "value_to_metric":
			d.ValueToMetric = r.flag(key, value)
		case "metadata":
			if !isNull(value) {
				d.Metadata = r.object(value, 1)
			}
		default:
			r.unexpected(key)
		}
	}
}

func (r *yamlReader) rateLimit(n *yaml.Node) RateLimit {
	limit := RateLimit{At: r.at(n)}
	for key, value := range r.fields(n, "a rate limit") {
		switch key.Value {
		case "name":
			limit.Name = r.text(key, value)
		case "unit":
			limit.Unit, limit.At = r.text(key, value), r.at(key)
		case "unit_multiplier":
			limit.UnitMultiplier = uint32(r.number(key, value, 1, math.MaxUint32))
		case "requests_per_unit":
			if !isNull(value) {
				limit.RequestsPerUnit = new(uint32(r.number(key, value, 0, math.MaxUint32)))
			}
		case "unlimited":
			limit.Unlimited = r.flag(key, value)
		case "replaces":
			for _, item := range r.items(key, value) {
				limit.Replaces = append(limit.Replaces, r.replaced(item))
			}
		default:
			r.unexpected(key)
		}
	}
	return limit
}

// amounts reads the amount of each meter under charge or reserve.
func (r *yamlReader) amounts(key, n *yaml.Node) map[string]int64 {
	if n.Kind != yaml.MappingNode {
		if !isNull(n) {
			r.faults.add(r.at(key), "%s needs a meter and an amount, as in \"%[1]s: { tokens: 100 }\"", key.Value)
		}
		return nil
	}
	amounts := map[string]int64{}
	for meter, amount := range r.fields(n, key.Value) {
		amounts[meter.Value] = int64(r.number(meter, amount, 0, quota.MaxAmount))
	}
	return amounts
}

func (r *yamlReader) replaced(n *yaml.Node) Replaced {
	replaced := Replaced{At: r.at(n)}
	for key, value := range r.fields(n, "an item of replaces") {
		if key.Value == "name" {
			replaced.Name = r.text(key, value)
		} else {
			r.unexpected(key)
		}
	}
	return replaced
}

// unexpected says where a setting belongs, if it belongs anywhere.
func (r *yamlReader) unexpected(key *yaml.Node) {
	var home string
	switch key.Value {
	case "domain", "account_quota":
		home = "at the top of the file"
	case "key", "value", "rate_limit", "rate_limits", "charge", "reserve", "descriptors", "shadow_mode", "quota_mode",
		"share_threshold", "detailed_metric", "value_to_metric", "metadata":
		home = `in a descriptor, level with its "key"`
	case "name", "unit", "unit_multiplier", "requests_per_unit", "unlimited", "replaces":
		home = `under "rate_limit"`
	default:
		r.faults.add(r.at(key), "unknown key %.40q", key.Value)
		return
	}
	r.faults.add(r.at(key), "%s is misplaced: it belongs %s", key.Value, home)
}

// object reads metadata, which may hold anything that JSON can.
func (r *yamlReader) object(n *yaml.Node, depth int) map[string]any {
	object := map[string]any{}
	for key, value := range r.fields(n, "metadata") {
		object[key.Value] = r.anything(value, depth)
	}
	return object
}

func (r *yamlReader) anything(n *yaml.Node, depth int) any {
	if depth > maxDepth {
		r.stop(n, "metadata may be nested up to %d deep", maxDepth)
	}
	r.spend(n, metadataCost)
	if r.stopped() {
		return nil
	}
	switch n.Kind {
	case yaml.MappingNode:
		return r.object(n, depth+1)
	case yaml.SequenceNode:
		list := []any{}
		for _, item := range r.items(n, n) {
			list = append(list, r.anything(item, depth+1))
		}
		return list
	}
	var number float64
	var flag bool
	tag := n.ShortTag()
	switch {
	case isNull(n):
		return nil
	case (tag == "!!int" || tag == "!!float") && n.Decode(&number) == nil && !math.IsInf(number, 0) && !math.IsNaN(number):
		return number
	case n.Style == 0 && n.Decode(&flag) == nil:
		return flag
	}
	return n.Value
}
