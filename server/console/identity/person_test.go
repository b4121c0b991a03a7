package identity

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/tiers"
)

func read(t *testing.T, text string) (said claims) {
	require.NoError(t, json.Unmarshal([]byte(text), &said))
	return said
}

func TestWhoGetsWhichRole(t *testing.T) {
	config := Config{Issuer: "https://id.example.com", GroupsClaim: "groups", Roles: Roles{
		tiers.Admin: {"Kim@example.com"}, tiers.Editor: {"group:sales"}, tiers.Viewer: {"*@example.com", "group:support"},
	}}
	for text, want := range map[string]tiers.Caller{
		`{"email": "kim@EXAMPLE.com", "email_verified": true, "groups": ["sales"]}`: {Name: "kim@EXAMPLE.com", Role: tiers.Admin},
		`{"email": "\u212Aim@example.com", "email_verified": true}`:                 {Name: "\u212Aim@example.com", Role: tiers.Viewer},
		`{"email": "lee@example.com", "email_verified": "true", "groups": "sales"}`: {Name: "lee@example.com", Role: tiers.Editor},
		`{"sub": "7", "email": "kim@example.com", "groups": ["support", 5]}`:        {Name: "kim@example.com (7)", Role: tiers.Viewer},
		`{"sub": "8", "preferred_username": "root", "groups": ["sales"]}`:           {Name: "root (8)", Role: tiers.Editor},
	} {
		person, err := config.person(read(t, text))
		require.NoError(t, err, text)
		caller, _ := New(config).Caller(person)
		want.Person = true
		require.Equal(t, want, caller, text)

		elsewhere := config
		elsewhere.Issuer = "https://other.example.com"
		_, hasRole := New(elsewhere).Caller(person)
		require.False(t, hasRole, "a session from another issuer")
	}
	for text, why := range map[string]string{
		`{"email": "kim@example.com", "email_verified": false}`:      "has not verified your e-mail address",
		`{"email": "kim@notexample.com", "email_verified": true}`:    "Your e-mail address has none",
		`{"email": "kim@example.com@b.org", "email_verified": true}`: `named no group in the claim "groups"`,
		`{"groups": ["Sales", "kim@example.com"]}`:                   "None of your groups has one: Sales, kim@example.com",
		`{"_claim_names": {"groups": "src1"}}`:                       "over 200",
	} {
		_, err := config.person(read(t, text))
		require.ErrorAs(t, err, &NoRoleError{}, text)
		require.ErrorContains(t, err, why)
	}
}

func TestAFlagVouchesOnlyForTheAddressThatCameWithIt(t *testing.T) {
	for _, c := range []struct{ token, info, want string }{
		{`{}`, `{"email": "b@x.org", "email_verified": true}`, "b@x.org"},
		{`{"email": "a@x.org"}`, `{"email": "b@x.org", "email_verified": true}`, "b@x.org"},
		{`{"email": "a@x.org"}`, `{"email_verified": true}`, ""},
		{`{"email_verified": true}`, `{"email": "b@x.org"}`, ""},
		{`{"email": "a@x.org", "email_verified": false}`, `{"email": "b@x.org", "email_verified": true}`, ""},
	} {
		said := read(t, c.token)
		said.add(read(t, c.info))
		require.Equal(t, c.want, said.verifiedEmail(), c)
	}
}

func TestMembersAreChecked(t *testing.T) {
	for _, member := range []string{"group:Sales and Marketing", "kim@example.com", "*@example.com"} {
		require.NoError(t, CheckMember(member))
	}
	for _, member := range []string{"", "sales", "group:", "@example.com", "*", "*@*", "k*@example.com", "groups:a@example.com"} {
		require.Error(t, CheckMember(member), member)
	}
}
