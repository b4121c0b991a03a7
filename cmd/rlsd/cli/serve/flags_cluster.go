package serve

import (
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"example.com/rlsd/cluster"
	"example.com/rlsd/internal/counters"
)

const (
	// defaultDrain gives Envoy's health checks time to turn traffic away.
	defaultDrain   = 2 * time.Second
	minRuleMemory  = 1 << 20
	maxRuleMemory  = 64 << 30
	minPeerTimeout = 200 * time.Millisecond
)

func (o *options) clusterFlags(flags *pflag.FlagSet) func() error {
	flags.Uint32Var(&o.MaxUnregistered, "max-unregistered", 1_000_000, "memory for about this `many` counters of unregistered accounts, at 160 bytes each; past it the least used are forgotten")
	ruleMemory := flags.String("rule-memory", humanize.IBytes(counters.DefaultRuleBytes), "memory for one rule's counters, as a `size`; all rules together get twice that")
	flags.DurationVar(&o.Drain, "drain", defaultDrain, "on SIGTERM, time to go on answering after reporting not serving; the embedded etcd's lone replica waits only if this is given")
	flags.DurationVar(&o.PeerTimeout, "peer-timeout", cluster.DefaultPeerTimeout, "silence after which a replica's accounts go to the others")
	return func() error {
		if o.Etcd.Embedded() && !flags.Changed("drain") {
			o.Drain = 0 // There is no other replica for the traffic to turn to.
		}
		var err error
		o.RuleMemory, err = humanize.ParseBytes(*ruleMemory)
		switch {
		case err != nil || o.RuleMemory < minRuleMemory || o.RuleMemory > maxRuleMemory:
			return fmt.Errorf("--rule-memory: give a size from %s to %s, such as 256MiB", humanize.IBytes(minRuleMemory), humanize.IBytes(maxRuleMemory))
		case o.Drain < 0:
			return errors.New("--drain is negative")
		case o.PeerTimeout < minPeerTimeout:
			return fmt.Errorf("--peer-timeout must be at least %s", minPeerTimeout)
		}
		return nil
	}
}
