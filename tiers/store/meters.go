package store

import (
	"cmp"
	"maps"
	"slices"

	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
)

// KnownMeter reports whether a meter is requests, or is named by a plan, a contract, a top-up or a key.
func (s *State) KnownMeter(name string) bool { return name == quota.Requests || s.meters[name] > 0 }

// Meters lists the known meters, requests first.
func (s *State) Meters() []string {
	return append([]string{quota.Requests}, slices.Sorted(maps.Keys(s.meters))...)
}

// countMeters keeps count of how many records name each meter. It takes one record's meters before and after a
// change.
func (s *State) countMeters(before, after []string) {
	for _, meter := range after {
		s.meters[meter]++
	}
	for _, meter := range before {
		s.meters[meter]--
		if s.meters[meter] == 0 {
			delete(s.meters, meter)
		}
	}
}

// needMeters refuses a write that would take the service past its cap on meters.
func (tx *Tx) needMeters(meters []string) {
	for _, meter := range meters {
		if tx.KnownMeter(meter) || slices.Contains(tx.newMeters, meter) {
			continue
		}
		tx.newMeters = append(tx.newMeters, meter)
		// Another writer could add the last meter that fits meanwhile, so this transaction must fail if anything
		// else is written first.
		tx.Exclusive()
		if len(tx.meters)+len(tx.newMeters) > tiers.MaxMeters {
			tx.err = cmp.Or(tx.err, tiers.Invalid("limits",
				"%q would be one meter too many, since the most is %d: use one that exists, or remove another from all that name it", meter, tiers.MaxMeters))
		}
	}
}
