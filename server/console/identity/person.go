package identity

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Person is what a session remembers of someone who signed in at the provider.
type Person struct {
	Issuer string
	// Name is what the audit trail shows.
	Name string
	// Email is empty unless the provider has verified it.
	Email string
	// Groups holds only those that give a role, since the session must fit in a cookie.
	Groups []string
}

// NoRoleError says why a person whom the provider knows may not use the console.
type NoRoleError struct{ message string }

func (e NoRoleError) Error() string { return e.message }

// claims are what the provider says about a person.
type claims map[string]any

// text cleans a claim for pages and logs.
func (c claims) text(name string) string {
	text, _ := c[name].(string)
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}

// verifiedEmail is empty for an address that the person may have only typed in.
func (c claims) verifiedEmail() string {
	// Amazon Cognito sends the flag as text.
	if verified := c["email_verified"]; (verified == true || verified == "true") && strings.Contains(c.text("email"), "@") {
		return c.text("email")
	}
	return ""
}

// name adds the subject to a name that the person may have chosen, so that nobody
// can appear in the audit trail as a colleague or as a token.
func (c claims) name() string {
	if email := c.verifiedEmail(); email != "" {
		return email
	}
	return fmt.Sprintf("%.100s (%.255s)", cmp.Or(c.text("preferred_username"), c.text("email"), c.text("name"), "person"), c.text("sub"))
}

// list reads a claim that holds several texts, or just one.
func (c claims) list(name string) (texts []string) {
	values, isList := c[name].([]any)
	if !isList {
		values = []any{c[name]}
	}
	for _, value := range values {
		if text, isText := value.(string); isText {
			texts = append(texts, text)
		}
	}
	return texts
}

// person returns a NoRoleError for someone who has no role.
func (c Config) person(said claims) (Person, error) {
	person := Person{Issuer: c.Issuer, Name: said.name(), Email: said.verifiedEmail()}
	for _, group := range said.list(c.GroupsClaim) {
		if c.Roles.anyMember(func(member string) bool { return member == groupPrefix+group }) && !slices.Contains(person.Groups, group) {
			person.Groups = append(person.Groups, group)
		}
	}
	if _, found := c.Roles.of(person); !found {
		return Person{}, NoRoleError{fmt.Sprintf("you signed in as %s, who has no role here. %s %s Ask an admin of rlsd for a role",
			person.Name, whyNotByEmail(said), c.whyNotByGroup(said))}
	}
	return person, nil
}

func whyNotByEmail(said claims) string {
	switch {
	case said.text("email") == "":
		return "The provider gave no e-mail address."
	case said.verifiedEmail() == "":
		return "The provider has not verified your e-mail address, so it does not count."
	default:
		return "Your e-mail address has none."
	}
}

func (c Config) whyNotByGroup(said claims) string {
	elsewhere, _ := said["_claim_names"].(map[string]any)
	groups := said.list(c.GroupsClaim)
	switch {
	case !c.Roles.anyMember(isGroup):
		return "No role is given by group."
	case elsewhere[c.GroupsClaim] != nil:
		return "The provider left out your groups, as Microsoft Entra does when there are over 200; have it send only those assigned to this application."
	case len(groups) == 0:
		return fmt.Sprintf("The provider named no group in the claim %q.", c.GroupsClaim)
	default:
		return fmt.Sprintf("None of your groups has one: %.500s.", strings.Join(groups, ", "))
	}
}

// add fills in the claims that are missing. An address and its flag always come
// from one source, so that the flag never vouches for another address.
func (c claims) add(more claims) {
	if more.verifiedEmail() != "" && c["email_verified"] == nil || c["email"] == nil {
		c["email"], c["email_verified"] = more["email"], more["email_verified"]
	}
	for name, value := range more {
		if c[name] == nil && name != "email_verified" {
			c[name] = value
		}
	}
}
