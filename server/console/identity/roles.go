package identity

import (
	"fmt"
	"slices"
	"strings"

	"example.com/rlsd/tiers"
)

const (
	groupPrefix = "group:"
	// anyoneAt begins a member that stands for every address of one domain.
	anyoneAt = "*@"
)

// Roles lists the members of each role. A member is "group:NAME", an e-mail address, or "*@DOMAIN".
type Roles map[tiers.Role][]string

// CheckMember refuses a text that is none of the three kinds of member.
func CheckMember(member string) error {
	if group, isGroup := strings.CutPrefix(member, groupPrefix); isGroup && group != "" {
		return nil
	}
	name, domain, _ := strings.Cut(member, "@")
	if name == "" || domain == "" || strings.ContainsAny(member, " :") || strings.Contains(strings.TrimPrefix(member, anyoneAt), "*") {
		return fmt.Errorf("%q is not group:NAME, an e-mail address, or *@DOMAIN", member)
	}
	return nil
}

// of gives the highest role that has the person as a member.
func (r Roles) of(person Person) (highest tiers.Role, found bool) {
	for _, role := range []tiers.Role{tiers.Admin, tiers.Editor, tiers.Viewer} {
		if slices.ContainsFunc(r[role], person.is) {
			return role, true
		}
	}
	return 0, false
}

// anyMember reports whether some member of some role passes the test.
func (r Roles) anyMember(test func(member string) bool) bool {
	for _, members := range r {
		if slices.ContainsFunc(members, test) {
			return true
		}
	}
	return false
}

func isGroup(member string) bool { return strings.HasPrefix(member, groupPrefix) }

func (p Person) is(member string) bool {
	if group, isGroup := strings.CutPrefix(member, groupPrefix); isGroup {
		return slices.Contains(p.Groups, group)
	}
	address := p.Email
	if at := strings.LastIndexByte(address, '@'); at >= 0 && strings.HasPrefix(member, anyoneAt) {
		address = "*" + address[at:]
	}
	return lowerASCII(address) == lowerASCII(member)
}

// lowerASCII leaves other letters alone, since Unicode's case rules would make the Kelvin sign equal to k.
func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, text)
}
