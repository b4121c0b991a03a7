package rules

import (
	"cmp"
	"slices"
	"strings"

	"example.com/rlsd/tiers/credential"
)

// Concealing returns the domain with a stand-in for each API key in its values. The
// rules match as before. If there is no key to conceal, it returns the domain itself.
func (d *Domain) Concealing(keys credential.Keys) *Domain {
	descriptors, changed := concealValues(keys, d.Config.Descriptors)
	if !changed {
		return d
	}
	config := *d.Config
	config.Descriptors = descriptors
	// The rules have been checked. The only new fault can be that a key and its
	// stand-in both have a node, and then the first one wins.
	return new(builder).build(&config)
}

// concealValues never changes its argument, which a domain in force may be using.
func concealValues(keys credential.Keys, descriptors []Descriptor) (concealed []Descriptor, changed bool) {
	concealed = descriptors
	for i, d := range descriptors {
		value := concealValue(keys, &d)
		below, changedBelow := concealValues(keys, d.Descriptors)
		if value == d.Value && !changedBelow {
			continue
		}
		if !changed {
			concealed, changed = slices.Clone(descriptors), true
		}
		if isPattern(&d) {
			d.pattern = d.valueToMatch()
		}
		d.Value, d.Descriptors = value, below
		concealed[i] = d
	}
	return concealed, changed
}

func concealValue(keys credential.Keys, d *Descriptor) string {
	if !isWildcard(d.Value) {
		return credential.Conceal(keys, d.Value)
	}
	parts := strings.Split(d.Value, "*")
	for i, part := range parts {
		parts[i] = credential.Conceal(keys, part)
	}
	return strings.Join(parts, "*")
}

// valueToMatch is the value that requests are compared with. For a pattern that is the text as it was written,
// even with an API key in it, because a stand-in can match only a whole value.
func (d *Descriptor) valueToMatch() string { return cmp.Or(d.pattern, d.Value) }

// PatternWithKey returns a wildcard or an endpoint that has an API key in it, or nil.
// Such a rule cannot be stored, since it needs the key itself in order to match.
func PatternWithKey(descriptors []Descriptor) *Descriptor {
	for i := range descriptors {
		d := &descriptors[i]
		if isPattern(d) && strings.Contains(d.Value, credential.StandInPrefix) {
			return d
		}
		if below := PatternWithKey(d.Descriptors); below != nil {
			return below
		}
	}
	return nil
}
