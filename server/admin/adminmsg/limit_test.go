package adminmsg

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"
)

func TestParseLimit(t *testing.T) {
	for text, want := range map[string]string{"0": "0", "9007199254740991": "9007199254740991", "Unlimited": "unlimited"} {
		limit, err := ParseLimit(text)
		require.NoError(t, err)
		require.Equal(t, want, FormatLimit(limit))
	}
	for text, cause := range map[string]string{
		"": "missing", "-1": "negative", "9007199254740992": "too large", "99999999999999999999": "too large", "1.5": "not a limit", "lots": "not a limit",
	} {
		_, err := ParseLimit(text)
		require.ErrorContains(t, err, cause, text)
	}
	for _, number := range []float64{-1, 0.5, 1 << 53, 1e300, math.NaN(), math.Inf(1)} {
		_, err := readAmount(structpb.NewNumberValue(number))
		require.Error(t, err, number)
	}
}
