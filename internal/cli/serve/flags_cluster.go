package serve

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"example.com/rlsd/cluster"
)

const (
	// defaultDrain gives Envoy's health checks time to turn traffic away.
	defaultDrain   = 2 * time.Second
	minPeerTimeout = 200 * time.Millisecond
)

func (o *options) clusterFlags(flags *pflag.FlagSet) func() error {
	flags.Uint32Var(&o.MaxUnregistered, "max-unregistered", 1_000_000, "room for this `many` counters beyond the registered accounts; further ids share one")
	flags.DurationVar(&o.Drain, "drain", defaultDrain, "on SIGTERM, time to go on answering after reporting not serving; the embedded etcd's lone replica waits only if this is given")
	flags.DurationVar(&o.PeerTimeout, "peer-timeout", cluster.DefaultPeerTimeout, "silence after which a replica's accounts go to the others")
	return func() error {
		if o.Etcd.Embedded() && !flags.Changed("drain") {
			o.Drain = 0 // There is no other replica for the traffic to turn to.
		}
		switch {
		case o.Drain < 0:
			return errors.New("--drain is negative")
		case o.PeerTimeout < minPeerTimeout:
			return fmt.Errorf("--peer-timeout must be at least %s", minPeerTimeout)
		}
		return nil
	}
}
