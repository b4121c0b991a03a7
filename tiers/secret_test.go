package tiers

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASecretIsFoundInWhateverWasPastedWithIt(t *testing.T) {
	own, _ := NewKey("k-1")
	for _, secret := range []string{own, "c2VjcmV0+a2V5/dGhhdA==", "sk.live-12345:678", "_12345678_"} {
		for _, format := range []string{
			"%s", "%s.", "<%s>", "api_key=%s", "Authorization: Bearer %s", `{"key":"%s"},`, "“%s”", "\uFEFF%s\u200B", "密钥是%s。",
			"https://api.example.com/v1/items?api_key=%s&page=2", "Our key (%s) leaked, please help",
		} {
			require.Contains(t, slices.Collect(PastedSecrets(fmt.Sprintf(format, secret))), secret, format)
		}
	}
	require.Len(t, slices.Collect(PastedSecrets(strings.Repeat("=", 1<<20))), maxPastedSecrets)

	require.True(t, HoldsOwnSecret("key="+own[:12]))
	require.True(t, HoldsOwnSecret(NewTokenSecret()))
	require.False(t, HoldsOwnSecret("charlt_on"))
}
