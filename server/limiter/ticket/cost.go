package ticket

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"example.com/rlsd/internal/quota"
)

// MaxCosts is the most meters that one report may name.
const MaxCosts = 32

// Cost is the true amount of a meter that a request has used.
type Cost struct {
	Meter  string
	Amount int64
}

// ParseCosts reads a report such as "tokens=812, cents=6". An empty text has no costs.
// It refuses a number with no meter, since guessing the meter could bill the wrong one.
func ParseCosts(text string) (costs []Cost, err error) {
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item == "" {
			continue
		}
		name, number, _ := strings.Cut(item, "=")
		meter, badMeter := quota.ParseMeter(name)
		amount, badAmount := strconv.ParseUint(strings.TrimSpace(number), 10, 64)
		switch {
		case name == "" || badMeter != nil || badAmount != nil || amount > quota.MaxAmount:
			return nil, fmt.Errorf("%.60q is not a cost: write a meter and a whole number up to %d, as in tokens=812", item, quota.MaxAmount)
		case slices.ContainsFunc(costs, func(c Cost) bool { return c.Meter == meter }):
			return nil, fmt.Errorf("the cost names the meter %s twice", meter)
		case len(costs) == MaxCosts:
			return nil, fmt.Errorf("the cost names more than %d meters", MaxCosts)
		}
		costs = append(costs, Cost{meter, int64(amount)})
	}
	return costs, nil
}
