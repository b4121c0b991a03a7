package tiers

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/meter"
	"example.com/rlsd/internal/record"
)

const (
	sandboxPlan    = "sandbox"
	defaultPlan    = "launch"
	enterprisePlan = "enterprise"
)

type plan struct {
	name    string
	limits  meter.Limits
	rank    int32
	version int64
}

// builtInPlans are written when they are missing, and cannot be deleted.
func builtInPlans() map[string]*plan {
	return map[string]*plan{
		sandboxPlan:    {name: sandboxPlan, limits: meter.Limits{10, 100, 500}, rank: 10},
		defaultPlan:    {name: defaultPlan, limits: meter.Limits{10, 600, 7200}, rank: 20},
		"growth":       {name: "growth", limits: meter.Limits{50, 3000, 36000}, rank: 30},
		enterprisePlan: {name: enterprisePlan, limits: meter.Limits{50, 3000, 36000}, rank: 40},
	}
}

// comparePlans orders by rank. Of two with one rank, the more generous is higher.
func comparePlans(a, b *plan) int {
	return cmp.Or(cmp.Compare(a.rank, b.rank), slices.Compare(a.limits[:], b.limits[:]), strings.Compare(a.name, b.name))
}

type token struct {
	*tiersv1.Token
	version int64
}

// catalog is the few records that are not accounts. It never changes: a write
// makes another.
type catalog struct {
	plans map[string]*plan
	// fallback is the default plan, or its built-in numbers while it is damaged.
	fallback        *plan
	tokens          map[string]token
	shadow          bool
	settingsVersion int64
	// replicaShadow is not stored, and so not exported.
	replicaShadow bool
}

func (c *catalog) shadowsAll() bool { return c.shadow || c.replicaShadow }

func emptyCatalog() *catalog {
	return &catalog{plans: map[string]*plan{}, fallback: builtInPlans()[defaultPlan], tokens: map[string]token{}}
}

// with returns the catalog after a key is written, or deleted if kv is nil.
// A record that cannot be read counts as deleted.
func (c catalog) with(key string, kv *mvccpb.KeyValue) (*catalog, error) {
	var err error
	decodes := func(message proto.Message) bool {
		if kv != nil {
			err = record.Decode(kv.Value, message)
		}
		return kv != nil && err == nil
	}
	if name, ok := strings.CutPrefix(key, planPrefix); ok {
		c.plans = maps.Clone(c.plans)
		delete(c.plans, name)
		if stored := new(tiersv1.Plan); decodes(stored) {
			c.plans[name] = &plan{name, meterLimits(stored.Limits), stored.Rank, kv.ModRevision}
		}
		c.fallback = cmp.Or(c.plans[defaultPlan], builtInPlans()[defaultPlan])
	} else if name, ok := strings.CutPrefix(key, tokenPrefix); ok {
		c.tokens = maps.Clone(c.tokens)
		delete(c.tokens, name)
		if stored := new(tiersv1.Token); decodes(stored) {
			c.tokens[name] = token{stored, kv.ModRevision}
		}
	} else if key == settingsKey {
		c.shadow, c.settingsVersion = false, 0
		if stored := new(tiersv1.Settings); decodes(stored) {
			c.shadow, c.settingsVersion = stored.Shadow, kv.ModRevision
		}
	}
	return &c, err
}

func (c *catalog) rankedPlans() []*plan {
	return slices.SortedFunc(maps.Values(c.plans), comparePlans)
}
