package logging_test

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/logging"
)

func TestAFloodIsLimitedAndCountedAndSilencesNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log, err := logging.New(&out, "json", "info")
		require.NoError(t, err)
		for i := range 1001 {
			if i == 1000 {
				log.Info("rare")
				time.Sleep(10 * time.Second)
			}
			log.With("i", i).Warn("flood")
		}
		require.Equal(t, 21, strings.Count(out.String(), `"msg":"flood"`))
		require.Contains(t, out.String(), `"dropped_like_this":980`)
		require.Contains(t, out.String(), `"msg":"rare"`)
	})
}

func TestUsersTextStaysOnItsLine(t *testing.T) {
	for _, format := range []string{"text", "json"} {
		var out strings.Builder
		log, err := logging.New(&out, format, "debug")
		require.NoError(t, err)
		log.Log(t.Context(), slog.LevelDebug, "seen", "account", "a\nlevel=ERROR \x1b[2J")
		require.Equal(t, 1, strings.Count(out.String(), "\n"))
		require.NotContains(t, out.String(), "\x1b")
	}
}

func TestBadSettingsNameTheChoices(t *testing.T) {
	_, err := logging.New(nil, "xml", "info")
	require.ErrorContains(t, err, "text or json")
	_, err = logging.New(nil, "text", "loud")
	require.ErrorContains(t, err, "debug, info, warn or error")
}
