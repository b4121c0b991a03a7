package sessions

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	sessionsv1 "example.com/rlsd/gen/rlsd/sessions/v1"
)

func TestAnEndedSessionStaysEndedInBoundedRoom(t *testing.T) {
	const start = 2_000_000_000
	session := func(i int) *sessionsv1.Session {
		return &sessionsv1.Session{Id: strconv.Itoa(i), Started: start + int64(i)}
	}
	list := &sessionsv1.Ended{}
	for i := 0; i < 4*maxRemembered; i += 2 {
		list = with(list, session(i), start+int64(i))
	}
	require.Len(t, list.Sessions, maxRemembered)
	for i := 0; i < 4*maxRemembered; i += 2 {
		require.True(t, covers(list, session(i)), i)
	}
	require.False(t, covers(list, session(3*maxRemembered+1)), "a recent session that nobody ended")

	nextDay := session(24 * 60 * 60)
	require.Len(t, with(list, nextDay, nextDay.Started).Sessions, 1)
}
