package timeunit

import (
	"testing"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"github.com/stretchr/testify/assert"
)

func TestUnitsHaveEnvoysNumbersAndNames(t *testing.T) {
	for number, name := range rlsv3.RateLimitResponse_RateLimit_Unit_name {
		assert.Equal(t, number != 0, FromNumber(number).Valid(), name)
		assert.EqualValues(t, number, FromName(name), name)
	}
	assert.False(t, FromNumber(256+int32(Minute)).Valid(), "a number must not wrap around")
	assert.False(t, FromName("minutes").Valid())
}
