package ownership

import (
	"slices"
	"time"
)

// ClockTolerance is how far two wall clocks may differ and still agree.
const ClockTolerance = 5 * time.Second

// ClockCheck is what the peers' wall clocks say about this replica's.
type ClockCheck struct {
	// Error is how far this replica's clock is ahead of its peers', or behind if it is
	// negative. It is 0 if most of the replicas that answer agree with this one.
	Error time.Duration
	// Outvoted means that a majority of all replicas agree on another time. This
	// replica then owns nothing, since it would count in the wrong windows.
	Outvoted bool
}

// Correction is how far this replica's clock is ahead of the time that a majority agree on, or 0 if it is not outvoted.
func (c ClockCheck) Correction() time.Duration {
	if !c.Outvoted {
		return 0
	}
	return c.Error
}

// Clock returns the result of the peers' latest heartbeats.
func (m *Machine) Clock() ClockCheck { return m.clock }

func (m *Machine) compareClocks() {
	tolerance := ClockTolerance
	if m.clock.Error != 0 {
		// Otherwise a clock that is right at the edge would cause one handover after another.
		tolerance /= 2
	}
	heard := 0
	var differing []time.Duration // the leads of the peers that disagree with this replica
	for _, p := range m.peers {
		if p.Heartbeat == (Heartbeat{}) {
			continue
		}
		heard++
		if p.Heartbeat.ClockLead.Abs() > tolerance {
			differing = append(differing, p.Heartbeat.ClockLead)
		}
	}
	if 2*len(differing) <= heard {
		m.clock = ClockCheck{}
		return
	}
	slices.Sort(differing)
	m.clock = ClockCheck{Error: -differing[len(differing)/2]}
	majority := (len(m.peers)+1)/2 + 1
	for i := 0; i+majority <= len(differing); i++ {
		if agreeing := differing[i : i+majority]; agreeing[majority-1] <= agreeing[0]+ClockTolerance {
			m.clock = ClockCheck{Error: -agreeing[majority/2], Outvoted: true}
		}
	}
}
