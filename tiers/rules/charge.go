package rules

import (
	"fmt"
	"maps"
	"slices"

	"example.com/rlsd/internal/quota"
)

// Charge is an amount that a rule adds to one meter of the call's account.
type Charge struct {
	Meter  string
	Amount int64
	// Reserved is set where Amount is an estimate, which the API replaces with the true cost.
	Reserved bool
}

func (c Charge) String() string {
	if c.Reserved {
		return fmt.Sprintf("reserves %d %s", c.Amount, c.Meter)
	}
	return fmt.Sprintf("charges %d %s", c.Amount, c.Meter)
}

// charges checks a descriptor's charge and reserve, and returns them in order of meter.
func (b *builder) charges(d *Descriptor) (charges []Charge) {
	if len(d.Charge)+len(d.Reserve) == 0 {
		return nil
	}
	if d.ShadowMode {
		b.faults.add(d.At, "shadow_mode cannot cover charge or reserve, since the account's plan is what denies; put the account in shadow mode instead")
	}
	if !b.domain.AccountQuota {
		b.faults.add(d.At, "charge and reserve add to an account's meters, and this domain has account_quota: false")
	}
	meters := slices.AppendSeq(slices.Collect(maps.Keys(d.Charge)), maps.Keys(d.Reserve))
	slices.Sort(meters)
	for _, meter := range slices.Compact(meters) {
		amount, charged := d.Charge[meter]
		estimate, reserved := d.Reserve[meter]
		proper, err := quota.ParseMeter(meter)
		switch {
		case err != nil:
			b.faults.add(d.At, "%v", err)
		case proper != meter:
			b.faults.add(d.At, "write the meter %.40q as %s", meter, proper)
		case charged && reserved:
			b.faults.add(d.At, "the meter %s is under both charge and reserve; keep one", meter)
		}
		charges = append(charges, Charge{Meter: meter, Amount: max(amount, estimate), Reserved: reserved})
		b.domain.meters[meter] = true
	}
	if len(b.domain.meters) > maxMeters {
		b.faults.add(d.At, "the rules of a domain may name up to %d meters", maxMeters)
	}
	return charges
}
