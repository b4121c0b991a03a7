package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// maxDifferences keeps a review and an audit entry short, however large the domain.
const maxDifferences = 100

// Summary words what the rule does, such as "5 per minute, shadow mode".
func (r *Rule) Summary() string {
	var parts []string
	for _, limit := range r.Limits {
		parts = append(parts, limit.String())
	}
	for _, charge := range r.Charges {
		parts = append(parts, charge.String())
	}
	for _, part := range []struct {
		applies bool
		text    string
	}{
		{r.Unlimited, "unlimited"},
		{r.Shadow, "shadow mode"},
		{r.AnyOf, "quota mode"},
		{slices.ContainsFunc(r.path(), func(d *Descriptor) bool { return d.ShareThreshold }), "shared threshold"},
		{r.Name != "", "named " + r.Name},
		{len(r.Replaces) > 0, "replaces " + strings.Join(r.Replaces, " and ")},
	} {
		if part.applies {
			parts = append(parts, part.text)
		}
	}
	return strings.Join(parts, ", ")
}

// Differences lists the rules that were added (+), changed (~) and removed (-).
// Either domain may be nil. It does not see changes of order, metadata or metrics.
func Differences(before, after *Domain) (lines []string) {
	var more int
	add := func(format string, args ...any) {
		if len(lines) < maxDifferences {
			lines = append(lines, fmt.Sprintf(format, args...))
		} else {
			more++
		}
	}
	if before != nil && after != nil && before.AccountQuota != after.AccountQuota {
		add("~ account_quota: %t -> %t", before.AccountQuota, after.AccountQuota)
	}
	before, after = cmp.Or(before, &Domain{}), cmp.Or(after, &Domain{})
	for _, rule := range before.Rules {
		if after.Rule(rule.ID) == nil {
			add("- %.200s: %.200s", rule.ID, rule.Summary())
		}
	}
	for _, rule := range after.Rules {
		if old := before.Rule(rule.ID); old == nil {
			add("+ %.200s: %.200s", rule.ID, rule.Summary())
		} else if was, is := old.Summary(), rule.Summary(); was != is {
			add("~ %.200s: %.200s -> %.200s", rule.ID, was, is)
		}
	}
	if more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}
