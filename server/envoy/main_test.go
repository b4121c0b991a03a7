package envoy

import (
	"testing"

	"example.com/rlsd/test/limitertest"
)

func TestMain(m *testing.M) { limitertest.Main(m, 1) }
