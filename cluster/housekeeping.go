package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/mirror"
)

const (
	// electionTicket is an account that nobody has. Its owner keeps house. Two
	// replicas that both think so waste work, and harm nothing.
	electionTicket = Shared + "housekeeper"

	foldAtBytes = 8 << 20
	// foldAtCounterBytes is about twice what a counter takes in the next snapshot.
	foldAtCounterBytes = 48
	foldAtAge          = 10 * time.Minute
	refoldAfter        = 5 * time.Second
	choreTimeout       = time.Minute
	compactEvery       = 10 * time.Second
	historyLength      = 3 // compaction leaves this many intervals, for replicas that are listing
	// markLifetime outlasts every delta that a resent record could hold.
	markLifetime = 48 * time.Hour
)

// etcdSpace is the size of etcd's database.
type etcdSpace struct {
	bytes, inUse, quota int64
}

// nearQuota leaves the last fifth of etcd to contracts.
func (s *etcdSpace) nearQuota() bool { return s.inUse > s.quota/5*4 }

type housekeeper struct {
	*Cluster
	folded    time.Time
	foldEnded time.Time
	foldErr   error
	sampled   time.Time
	revisions []int64 // one for each interval, oldest first
	compacted int64
	// compactErr stands until the next attempt, or the log would say "recovered" in between.
	compactErr error
}

// keepHouse watches etcd's size, and on the elected replica keeps it level.
func (c *Cluster) keepHouse(ctx context.Context) {
	h := housekeeper{Cluster: c, folded: c.config.Now()}
	maintenance := c.config.Etcd.Maintenance
	if conn := c.config.Etcd.ActiveConnection(); conn != nil {
		// The client's own Status would dial anew for every call.
		maintenance = clientv3.NewMaintenanceFromMaintenanceClient(etcdserverpb.NewMaintenanceClient(conn), c.config.Etcd)
	}
	problem := problemLog{log: c.log, what: "cannot keep etcd's size level"}
	for {
		if c.mirror.Health().Silence < etcdLostAfter {
			if err := h.doChores(ctx, maintenance); ctx.Err() == nil {
				problem.report(err)
			}
		}
		if !sleep(ctx, time.Second/2) {
			return
		}
	}
}

func (h *housekeeper) doChores(ctx context.Context, maintenance clientv3.Maintenance) error {
	ctx, cancel := context.WithTimeout(ctx, choreTimeout)
	defer cancel()
	err := h.measure(ctx, maintenance)
	if !h.view.Load().owns(electionTicket) {
		return err
	}
	if h.config.Compact {
		err = errors.Join(err, h.compact(ctx))
	}
	return errors.Join(err, h.fold(ctx))
}

// fold keeps its error for a while, since each attempt reads the whole journal.
func (h *housekeeper) fold(ctx context.Context) error {
	if h.foldErr != nil && time.Since(h.foldEnded) < refoldAfter {
		return h.foldErr
	}
	if h.foldErr = nil; h.foldIsDue() {
		if h.foldErr = errors.Join(h.snapshot(ctx), h.dropOldMarks(ctx)); h.foldErr == nil {
			h.folded = h.config.Now()
		}
		h.foldEnded = time.Now()
	}
	return h.foldErr
}

func (h *housekeeper) measure(ctx context.Context, maintenance clientv3.Maintenance) error {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	status, err := maintenance.Status(ctx, "")
	if err != nil {
		return err
	}
	h.space.Store(&etcdSpace{
		bytes: status.DbSize, inUse: status.DbSizeInUse, quota: cmp.Or(max(status.DbSizeQuota, 0), h.config.EtcdQuota),
	})
	return nil
}

// foldIsDue waits for a journal larger than the snapshot, so that the work of
// folding stays in proportion to the traffic.
func (h *housekeeper) foldIsDue() bool {
	journal, snapshot, space := h.stored.journal.Load(), h.stored.snapshot.Load(), h.space.Load()
	if space.nearQuota() {
		// A snapshot takes space before it frees any.
		return journal > 2*snapshot && space.inUse+journal+snapshot < space.quota/10*9
	}
	worthFolding := max(foldAtBytes, foldAtCounterBytes*int64(h.table.Load().Len()))
	return journal > max(2*snapshot, min(worthFolding, space.quota/32)) ||
		journal > 0 && h.config.Now().Sub(h.folded) > foldAtAge
}

func (h *housekeeper) compact(ctx context.Context) error {
	space := h.space.Load()
	crowded := space.inUse > space.quota/2
	if !crowded && time.Since(h.sampled) < compactEvery {
		return h.compactErr
	}
	response, err := h.config.Etcd.Get(ctx, snapshotKey, clientv3.WithCountOnly())
	if err != nil {
		return err
	}
	// Only a restore of etcd leaves samples from the future.
	h.revisions = slices.DeleteFunc(h.revisions, func(sample int64) bool { return sample > response.Header.Revision })
	// When etcd is crowded the intervals are short, and so is the history.
	h.sampled, h.revisions = time.Now(), append(h.revisions, response.Header.Revision)
	if len(h.revisions) <= historyLength {
		return h.compactErr
	}
	revision := h.revisions[0]
	if h.revisions = h.revisions[1:]; revision == h.compacted {
		return h.compactErr
	}
	if _, err := h.config.Etcd.Compact(ctx, revision); err != nil && !errors.Is(err, rpctypes.ErrCompacted) {
		h.compactErr = err
		return err
	}
	h.compacted, h.compactErr = revision, nil
	return nil
}

func (h *housekeeper) dropOldMarks(ctx context.Context) error {
	oldest := h.config.Now().Add(-markLifetime).Unix()
	return mirror.Listing{Client: h.config.Etcd}.Each(ctx, writersPrefix, 10_000, func(kv *mvccpb.KeyValue) (err error) {
		if _, second := parseMark(kv.Value); second < oldest {
			key := string(kv.Key)
			_, err = h.config.Etcd.Txn(ctx).If(unchanged(key, kv.ModRevision)...).Then(clientv3.OpDelete(key)).Commit()
		}
		return err
	})
}
