package journal

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/mirror"
	"example.com/rlsd/internal/etcd/record"
)

// With each record, etcd stores the run's progress: the number of its last record, and the steady
// time. A record that is sent again is recognised by that number. Looking for the record's own key
// would not do, since a snapshot may have folded the record away.

// progressLifetime outlasts every delta that a resent record could hold. The longest
// last a year, and a day of last use 400 days.
const progressLifetime = 400 * 24 * time.Hour

// progressPrefix starts a progress, which is text so that etcd can compare it.
func progressPrefix(sequence uint64) string {
	return fmt.Sprintf("%d %s ", record.Version, sequenceText(sequence))
}

func (j *Journal) progressAt(sequence uint64) string {
	return progressPrefix(sequence) + strconv.FormatInt(j.config.Counters.Clock.Now().Unix(), 10)
}

// parseProgress returns zeros for a damaged value.
func parseProgress(value []byte) (sequence uint64, second int64) {
	if fields := strings.Fields(string(value)); len(fields) == 3 {
		sequence, _ = strconv.ParseUint(fields[1], 16, 64)
		second, _ = strconv.ParseInt(fields[2], 10, 64)
	}
	return sequence, second
}

func (j *Journal) dropOldProgress(ctx context.Context) error {
	oldest := j.config.Counters.Clock.Horizon().Add(-progressLifetime).Unix()
	return mirror.Listing{Client: j.config.Etcd}.Each(ctx, layout.RunProgress, 10_000, func(kv *mvccpb.KeyValue) (err error) {
		if _, second := parseProgress(kv.Value); second < oldest {
			key := string(kv.Key)
			_, err = j.config.Etcd.Txn(ctx).If(etcdclient.Unchanged(key, kv.ModRevision)).Then(clientv3.OpDelete(key)).Commit()
		}
		return err
	})
}
