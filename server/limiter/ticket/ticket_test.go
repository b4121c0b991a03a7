package ticket

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/rlsd/internal/quota"
)

func TestOnlyAnUnchangedTicketOpens(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		ticket := rapid.Make[Ticket]().Draw(r, "ticket")
		ticket.Issued = rapid.Int64Range(0, 1<<32).Draw(r, "issued")
		ticket.Expires = ticket.Issued + 900
		if len(ticket.Holds) == 0 {
			ticket.Holds = nil
		}
		if len(ticket.OverageLimits) == 0 {
			ticket.OverageLimits = nil
		}
		text := ticket.Sign("secret")
		opened, err := Open([]byte(text), "secret", ticket.Expires-1)
		require.NoError(r, err)
		require.Equal(r, ticket, opened)

		_, err = Open([]byte(text), "secret", ticket.Expires)
		require.ErrorIs(r, err, ErrExpired)

		signed, err := base64.RawURLEncoding.DecodeString(text)
		require.NoError(r, err)
		at := rapid.IntRange(0, len(signed)-1).Draw(r, "at")
		signed[at] ^= rapid.ByteMin(1).Draw(r, "change")
		for _, forged := range []string{base64.RawURLEncoding.EncodeToString(signed), text[:at], text + "AAAA", ticket.Sign("another")} {
			_, err = Open([]byte(forged), "secret", ticket.Issued)
			require.ErrorIs(r, err, ErrForged)
		}
		_, err = Open([]byte(ticket.Sign("")), "", ticket.Issued)
		require.ErrorIs(r, err, ErrForged, "a replica that has no secret yet")
	})
}

func TestParseCosts(t *testing.T) {
	for text, want := range map[string][]Cost{
		"": nil, "tokens=812, cents=6": {{"tokens", 812}, {"cents", 6}}, " Tokens = 0 ,": {{"tokens", 0}},
		"a=9007199254740991": {{"a", quota.MaxAmount}},
	} {
		costs, err := ParseCosts(text)
		require.NoError(t, err, text)
		require.Equal(t, want, costs)
	}
	var tooMany strings.Builder
	for i := range MaxCosts + 1 {
		tooMany.WriteString(strings.Repeat("a", i%20+1) + strings.Repeat("b", i/20) + "=1,")
	}
	for _, text := range []string{
		"812", "=812", "tokens", "tokens=-1", "tokens=1.5", "tokens=1,200", "tokens=unlimited", "a=9007199254740992", "tokens=1, tokens=2", "a=1; b=2", tooMany.String(),
	} {
		_, err := ParseCosts(text)
		require.Error(t, err, text)
	}
}
