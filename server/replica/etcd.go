package replica

import (
	"context"
	"errors"

	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/etcd/embedded"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/etcdspace"
	"example.com/rlsd/internal/etcd/fence"
	"example.com/rlsd/server/admin"
	"example.com/rlsd/tiers"
)

// Etcd says where a replica keeps its data.
type Etcd struct {
	// Endpoints are the HOST:PORT of an outside etcd. With none, one is embedded in DataDir.
	Endpoints      []string
	DataDir        string
	User, Password string
	// Prefix keeps this installation's keys apart from another's. Empty is the default.
	Prefix     string
	Compaction etcdspace.Compaction
	// Quota is in bytes: the embedded etcd's, or that of one too old to report its own. 0 is etcd's default.
	Quota int64
}

// Embedded reports whether etcd runs inside the replica.
func (e Etcd) Embedded() bool { return len(e.Endpoints) == 0 }

// wireEtcd makes the client that all other parts use, and watches over etcd's data and space.
func (r *Replica) wireEtcd(ctx context.Context) error {
	whole, disk, err := r.connectToEtcd(ctx)
	if err != nil {
		return err
	}
	settings, root := r.config.Etcd, etcdclient.RootOf(r.config.Etcd.Prefix)
	r.fence = fence.New(fence.Config{
		Etcd: etcdclient.UnderRoot(whole, root), Exclusive: settings.Embedded(), Now: r.config.Now, Log: r.log, Metrics: r.metrics,
		CheckNew: func(ctx context.Context) error { return etcdclient.CheckNewRoot(ctx, whole, root) },
	})
	r.etcd = r.fence.Client()
	r.run(r.fence.Run)

	r.space = etcdspace.New(etcdspace.Config{
		Etcd: whole, Root: root, Disk: disk, Compaction: settings.Compaction, Quota: settings.Quota,
		Log: r.log, Metrics: r.metrics,
	})
	r.run(func(ctx context.Context) error {
		// Normally only the leader compacts etcd. During a conversion there is no leader yet, and the conversion's
		// writes leave many old revisions, so every replica compacts.
		r.space.Run(ctx, func() bool { return r.cluster.Leads() || errors.Is(r.fence.Refusal(), fence.ErrConverting) })
		return nil
	})
	return nil
}

// connectToEtcd returns a client of all of etcd's keys, and the disk if etcd is embedded.
func (r *Replica) connectToEtcd(ctx context.Context) (client *clientv3.Client, disk etcdspace.Disk, err error) {
	settings := r.config.Etcd
	outside := etcdclient.Config{
		Endpoints: settings.Endpoints, User: settings.User, Password: settings.Password,
		Transport: r.credentials(r.config.TLS.Etcd, "etcd", ""), Log: r.log,
	}
	if settings.Embedded() {
		etcd, err := embedded.Start(ctx, embedded.Config{DataDir: settings.DataDir, Quota: settings.Quota, Log: r.log})
		if err != nil {
			return nil, nil, err
		}
		r.closeAtEnd(etcd.Close)
		client, disk = etcd.Client, etcd.Disk
	} else {
		client, err = etcdclient.Dial(outside)
		if err != nil {
			return nil, nil, err
		}
		r.closeAtEnd(func() { client.Close() })
	}
	r.etcdMembers = etcdclient.NewMembers(client, outside, r.metrics)
	r.run(r.etcdMembers.Run)
	return client, disk, nil
}

// checkWrite comes before every change that is not usage. An urgent one may use etcd's last free space.
func (r *Replica) checkWrite(ctx context.Context, urgent bool) error {
	if err := r.fence.Refusal(); err != nil {
		return tiers.Fail(tiers.ErrUnavailable, "nothing was changed: %v", err)
	}
	if err := r.space.CheckWrite(ctx, urgent); err != nil {
		return tiers.Fail(tiers.ErrNoSpace, "nothing was changed: %v", err)
	}
	return nil
}

// etcdState is what `rlsd cluster status` says about etcd beyond its size.
func (r *Replica) etcdState() admin.EtcdState {
	state := admin.EtcdState{Alarm: r.space.Space().Alarm, UsageInMemory: r.space.Space().NearQuota(), FailingMembers: r.etcdMembers.Failing()}
	for _, refusal := range []error{r.fence.Refusal(), r.space.Refusal()} {
		if refusal != nil {
			state.Refusals = append(state.Refusals, refusal.Error())
		}
	}
	return state
}
