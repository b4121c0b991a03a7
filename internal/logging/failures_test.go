package logging_test

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/logging"
)

func TestAProblemIsLoggedTwiceAMinuteAndItsEndOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		failures := logging.NewFailureLog(slog.New(slog.NewTextHandler(&out, nil)), "cannot write")
		for _, outcome := range []error{nil, errors.New("no space"), nil} {
			for range 120 {
				failures.Report(outcome)
				time.Sleep(time.Second)
			}
		}
		require.Equal(t, 4, strings.Count(out.String(), "no space"))
		require.Equal(t, 1, strings.Count(out.String(), "recovered"))
	})
}
