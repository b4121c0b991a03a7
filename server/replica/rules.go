package replica

import (
	"context"
	"fmt"

	"google.golang.org/grpc"

	"example.com/rlsd/tiers/rules"
	"example.com/rlsd/tiers/rules/source"
)

// Rules says where rules come from, besides etcd. An empty Path or XDSAddress turns that source off.
type Rules struct {
	Path         string
	MergeDomains bool

	XDSAddress, XDSNode string
	// XDSServerName is the name to expect in the server's certificate. Empty is its host.
	XDSServerName string
	// XDSOptional lets the replica become ready before it has heard from the server.
	XDSOptional bool
}

// wireRules follows the sources of rules. The replica is not ready until each source has delivered its
// rules once.
func (r *Replica) wireRules(context.Context) error {
	r.rules = rules.NewRegistry()
	r.rules.Keys = r.tiers
	r.metrics.MustRegister(r.rules)
	settings := r.config.Rules
	config := source.Config{
		Registry: r.rules, Log: r.log,
		Options: rules.Options{AccountKey: r.config.AccountKey, MergeDomains: settings.MergeDomains},
	}

	r.storedRules = source.OpenEtcd(r.tiers, config)
	r.runAfter(r.tiers.Ready(), r.storedRules.Run)
	loading := []<-chan struct{}{r.storedRules.Started()}
	if settings.Path != "" {
		files, err := source.OpenFiles(settings.Path, config)
		if err != nil {
			return fmt.Errorf("cannot load --rules:\n%w", err)
		}
		r.run(files.Run)
	}
	if settings.XDSAddress != "" {
		credentials := r.credentials(r.config.TLS.XDS, "xds", settings.XDSServerName)
		xds, err := source.OpenXDS(settings.XDSAddress, settings.XDSNode, config, grpc.WithTransportCredentials(credentials))
		if err != nil {
			return fmt.Errorf("--rules-xds: %w", err)
		}
		r.run(xds.Run)
		if !settings.XDSOptional {
			loading = append(loading, xds.Started())
		}
	}

	r.loaded = make(chan struct{})
	r.run(func(ctx context.Context) error {
		for _, done := range loading {
			select {
			case <-done:
			case <-ctx.Done():
				return nil
			}
		}
		// Rules from files and xDS may have been loaded before the store knew any API key, so the keys in them are
		// concealed again.
		r.rules.ConcealAgain()
		close(r.loaded)
		source.FollowKeys(ctx, r.tiers, r.rules)
		return nil
	})
	return nil
}
