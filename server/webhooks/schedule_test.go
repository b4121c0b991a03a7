package webhooks

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestRetriesBackOffFromOneSecond(t *testing.T) {
	s, now := newSchedule(), time.Unix(2_000_000_000, 0)
	s.add("event")
	for _, seconds := range []time.Duration{1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300} {
		failed, ok := s.next(now)
		require.True(t, ok)
		s.retry(failed, now, 0)
		_, early := s.next(now.Add(seconds*time.Second - 1))
		require.False(t, early, seconds)
		now = now.Add(seconds * time.Second * 11 / 10)
	}
	last, _ := s.next(now)
	s.retry(last, now, 20*time.Minute)
	_, early := s.next(now.Add(19 * time.Minute))
	require.False(t, early, "the receiver asked for longer")
}

func TestANewEventGoesBeforeOnesThatKeepFailing(t *testing.T) {
	s, now := newSchedule(), time.Unix(2_000_000_000, 0)
	s.add("a")
	refused, _ := s.next(now)
	s.retry(refused, now, 0)
	s.add("a")
	s.add("b")
	for _, want := range []string{"b", "a"} {
		next, _ := s.next(now.Add(time.Hour))
		require.Equal(t, want, next.key)
		s.finish(next)
	}
	require.Zero(t, s.waiting.Len()+len(s.known)+s.retrying)
}

func TestAnAccountsIdStaysTextInAChat(t *testing.T) {
	require.Equal(t, "`&lt;!channel&gt; &amp; \ufffd@all\ufffd\ufffd*x*`", literal("<!channel> & `@all`\n*x*"))
}
