package peer

import (
	"time"

	"example.com/rlsd/cluster/ownership"
	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
	"example.com/rlsd/internal/etcd/etcdhealth"
)

// heartbeatMessage answers a ping, at the time now on the answering replica's wall clock.
func heartbeatMessage(h ownership.Heartbeat, ping *peerv1.Ping, now time.Time) *peerv1.Heartbeat {
	return &peerv1.Heartbeat{
		Role: uint32(h.Role), Claims: h.Claims, AwaitsClaim: h.AwaitsClaim, HandedOff: h.HandedOff,
		EtcdSilenceMillis: h.Etcd.Silence.Milliseconds(), EtcdSteadyMillis: h.Etcd.Steady.Milliseconds(), StalenessMillis: h.Etcd.Staleness.Milliseconds(),
		UnixMillis: now.UnixMilli(), PingUnixMillis: ping.UnixMillis, ClockErrorMillis: h.ClockError.Milliseconds(),
	}
}

// heartbeatFrom reads a heartbeat that arrived at the time now on this replica's wall clock.
func heartbeatFrom(h *peerv1.Heartbeat, now time.Time) ownership.Heartbeat {
	millis := func(count int64) time.Duration { return time.Duration(count) * time.Millisecond }
	// The peer read its clock after the ping left and before the answer came. Only a reading
	// outside that span shows that the clocks differ, so a slow answer is never taken for one.
	earliest, latest := min(h.PingUnixMillis, now.UnixMilli()), max(h.PingUnixMillis, now.UnixMilli())
	nearest := min(max(h.UnixMillis, earliest), latest)
	return ownership.Heartbeat{
		Role: ownership.Role(min(h.Role, uint32(ownership.Left))), Claims: h.Claims, AwaitsClaim: h.AwaitsClaim, HandedOff: h.HandedOff,
		Etcd:      etcdhealth.Health{Silence: millis(h.EtcdSilenceMillis), Steady: millis(h.EtcdSteadyMillis), Staleness: millis(h.StalenessMillis)},
		ClockLead: time.UnixMilli(h.UnixMillis).Sub(time.UnixMilli(nearest)), ClockError: millis(h.ClockErrorMillis),
	}
}
