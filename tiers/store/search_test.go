package store

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestSearchIgnoresCaseAsToLowerDoes(t *testing.T) {
	letters := rapid.RuneFrom([]rune("aAiIkKsS1-\u0130\u212a\u017füÜ"))
	rapid.Check(t, func(t *rapid.T) {
		text, part := rapid.StringOfN(letters, 0, 8, -1).Draw(t, "text"), rapid.StringOfN(letters, 0, 2, -1).Draw(t, "part")
		require.Equal(t, strings.Contains(strings.ToLower(text), strings.ToLower(part)), newSearch(part).isIn("\xc3"+text+"\xff"))
	})
}
