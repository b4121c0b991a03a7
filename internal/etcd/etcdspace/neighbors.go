package etcdspace

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/etcd/etcdclient"
)

// surveyEvery is long because a survey can be costly: even when asked for one key of a range, etcd counts them all.
const surveyEvery = 10 * time.Second

// neighbors is what else etcd held when it was last surveyed.
type neighbors struct {
	// roots are those of all rlsd's installations, this one's included, in order.
	roots []string
	// shared says that there are other keys, or that rlsd may not look.
	shared   bool
	surveyed time.Time
}

// Compacts reports whether rlsd is the one to compact etcd. Nothing else can compact an embedded one.
func (m *Monitor) Compacts() bool {
	found := m.neighbors.Load()
	alone := !found.shared && !found.surveyed.IsZero()
	return m.embedded() || m.config.Compaction == CompactAlways || m.config.Compaction == CompactIfAlone && alone
}

func (m *Monitor) surveyIfDue(ctx context.Context) error {
	if time.Since(m.neighbors.Load().surveyed) < surveyEvery {
		return nil
	}
	return m.survey(ctx)
}

func (m *Monitor) survey(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, etcdclient.PageTimeout)
	defer cancel()
	found := &neighbors{roots: slices.Clone(m.neighbors.Load().roots), surveyed: time.Now()}
	var err error
	found.shared, err = m.findOtherKeys(ctx, found)
	if errors.Is(err, rpctypes.ErrPermissionDenied) {
		found.shared = true
	} else if err != nil {
		return err
	}
	before := m.neighbors.Swap(found)
	if found.shared && !before.shared && m.config.Compaction == CompactIfAlone {
		m.config.Log.Warn("etcd holds other keys, or rlsd may not look, so rlsd does not compact it; " +
			"give etcd --auto-compaction-retention, or rlsd --etcd-compact=true if no other program needs the history")
	}
	return nil
}

// findOtherKeys looks between the known roots, and adds any further one that it meets.
func (m *Monitor) findOtherKeys(ctx context.Context, found *neighbors) (bool, error) {
	const firstKey, noEnd = "\x00", "\x00"
	for gap := 0; gap <= len(found.roots); {
		from, end := firstKey, noEnd
		if gap > 0 {
			from = clientv3.GetPrefixRangeEnd(found.roots[gap-1])
		}
		if gap < len(found.roots) {
			end = found.roots[gap]
		}
		first, err := m.config.Etcd.Get(ctx, from, clientv3.WithRange(end), clientv3.WithKeysOnly(), clientv3.WithLimit(1))
		if err != nil {
			return false, err
		} else if len(first.Kvs) == 0 {
			gap++
			continue
		}
		root, err := etcdclient.InstallationOf(ctx, m.config.Etcd, string(first.Kvs[0].Key))
		if err != nil || root == "" || slices.Contains(found.roots, root) {
			return true, err
		}
		found.roots = slices.Insert(found.roots, gap, root)
	}
	return false, nil
}
