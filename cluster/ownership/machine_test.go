package ownership

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/etcd/etcdhealth"
)

func viewOf(addresses ...string) *View {
	var members []Member
	for _, address := range addresses {
		members = append(members, Member{Address: address})
	}
	return NewView(Standby, Member{}, members)
}

func ownerIn(v *View, key string) string { return v.Candidates[v.Owner(key)].Address }

// Two releases that disagreed on these would both admit during an upgrade.
func TestOwnersArePinned(t *testing.T) {
	v, owners := viewOf("a:8081", "b:8081", "c:8081"), ""
	for i := range 30 {
		owners += ownerIn(v, fmt.Sprint("account-", i))[:1]
	}
	require.Equal(t, "accbbcaabbcabbccacabaaabcbaabc", owners)
}

func TestOwnersShareEvenlyAndALeaverMovesOnlyItsOwn(t *testing.T) {
	all, rest := viewOf("10.0.0.1:8081", "10.0.0.2:8081", "10.0.0.3:8081"), viewOf("10.0.0.3:8081", "10.0.0.1:8081")
	for _, share := range all.Shares() {
		require.InDelta(t, 1.0/3, share, 0.03)
	}
	for i := range 1000 {
		if key := fmt.Sprint("account-", i); ownerIn(all, key) != "10.0.0.2:8081" {
			require.Equal(t, ownerIn(all, key), ownerIn(rest, key))
		}
	}
}

func settledPair(t *testing.T) (w *world, a, b *replica) {
	w = newWorld(1, "")
	a, b = w.start("a"), w.start("b")
	w.settle()
	require.NoError(t, w.violation)
	return w, a, b
}

func TestAStandbyHeartbeatFromBeforeAClaimIsIgnored(t *testing.T) {
	_, a, b := settledPair(t)
	a.step(ClaimReceived{b.Run, 5})
	a.step(PeerHeard{b.Member, Heartbeat{Role: Standby, Claims: 4}})
	require.Len(t, a.machine.View().Candidates, 2)
}

// The process can stop between the driver's reading of the clock and the step that uses it.
func TestAFreezeInTheMiddleOfATickIsNoticed(t *testing.T) {
	w, a, _ := settledPair(t)
	readBefore, thawed := w.now, w.now+10*time.Second
	a.machine.Step(readBefore, a.health(), Tick{})
	require.Less(t, a.machine.AwakeUntil(), thawed, "no call is admitted")
	a.machine.Step(thawed, a.health(), Tick{})
	require.Equal(t, Syncing, a.machine.View().Role)
}

func TestOneFailedCatchUpDoesNotUnseatAnOwner(t *testing.T) {
	w, a, b := settledPair(t)
	a.cutFromEtcd = true
	a.step(PeerHeard{b.Member, Heartbeat{Role: Owning, AwaitsClaim: true}})
	w.wait(peerTimeout + 3*TickEvery)
	require.Equal(t, Owning, a.machine.View().Role)
}

// The freeze is long enough for a to notice, and too short for b to pass it over.
func TestAReplicaThatWakesWithoutEtcdHandsOverWhatOnlyItKnows(t *testing.T) {
	w, a, b := settledPair(t)
	a.cutFromEtcd = true
	w.callAll(a)
	a.frozen = true
	w.wait(peerTimeout - TickEvery + quantum)
	require.Less(t, b.knows(a.run), a.usage[a.run].upTo)
	a.thaw()
	w.wait(2 * peerTimeout)
	require.Equal(t, Standby, a.machine.View().Role)
	require.False(t, a.excused)
	require.Equal(t, a.usage[a.run].upTo, b.knows(a.run))
	require.NoError(t, w.violation)
}

// Its calls could not be forwarded there, so those counters would have no owner.
func TestAClaimIsGrantedOnlyToAPeerThatAnswers(t *testing.T) {
	_, a, b := settledPair(t)
	a.step(PeerLost{b.Member})
	require.False(t, a.step(ClaimReceived{b.Run, 2}))
	require.Equal(t, []Member{a.Member}, a.machine.View().Candidates)

	a.step(PeerHeard{b.Member, Heartbeat{Role: Claiming, Claims: 2}})
	require.True(t, a.step(ClaimReceived{b.Run, 2}))
	require.Equal(t, []Member{a.Member, b.Member}, a.machine.View().Candidates)
}

func TestAReplicaThatCannotRegisterForwardsOrOwnsAlone(t *testing.T) {
	for want, members := range map[Role][]MemberChanged{Owning: nil, Standby: {{Member: Member{"b", "1"}}}} {
		m, ready := New(Member{"a", "0"}, peerTimeout), false
		m.Step(1, etcdhealth.Health{}, MembersListed{members})
		for actions := m.Step(1, etcdhealth.Health{}, Registered{}); len(actions) > 0; actions = actions[1:] {
			ready = ready || actions[0].Kind == BecomeReady
			actions = append(actions, m.Step(1, etcdhealth.Health{}, TaskEnded{actions[0].Task, true})...)
		}
		require.True(t, ready)
		require.Equal(t, want, m.View().Role)
	}
}
