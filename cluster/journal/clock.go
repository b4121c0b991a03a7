package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/logging"
	"example.com/rlsd/internal/wait"
)

// A clock that is ahead dates usage in the future, perhaps in the next billing month. Whoever
// reads such usage with a right clock counts it as of now. So that all readers agree on its
// day, the next snapshot is made at once, and stores that date. A replica that holds the
// usage under the wrong day, because its own clock was ahead, loads the journal again.

const (
	checkClockEvery = 500 * time.Millisecond
	// notedTime has the form of a run's progress. It holds the time of the first start, and later that of the last stop.
	notedTime = layout.RunProgress + "clock"
)

var errClockCameBack = errors.New("this replica's clock was ahead, and the usage of that time needs its right date")

// resumeClock starts the steady clock from the time of the last write, so that a replica
// which starts with a wrong clock destroys nothing.
func (j *Journal) resumeClock(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, etcdclient.Timeout)
	defer cancel()
	// If the last write is the noted time, the one before it is the last with usage.
	response, err := j.config.Etcd.Get(ctx, layout.RunProgress, append(clientv3.WithLastRev(), clientv3.WithLimit(2))...)
	if err != nil {
		return err
	}
	var stored int64
	now := j.config.Now()
	for _, kv := range response.Kvs {
		_, second := parseProgress(kv.Value)
		if string(kv.Key) != notedTime {
			stored = max(stored, second)
			break
		}
		// Only usage is worth disbelieving a wall clock that is behind, since the noted time may be the wrong one.
		stored = min(second, now.Unix())
	}
	if stored > 0 {
		j.config.Counters.Clock.Resume(time.Unix(stored, 0))
		return nil
	}
	j.config.Counters.Clock.Resume(now)
	j.noteTime(ctx) // A day pass can come before any usage.
	return nil
}

// noteTime stores the steady time where no usage does. A failure, as on a full etcd, must stop
// neither a start nor a stop. The next start then vouches only for an earlier time, or for its own.
func (j *Journal) noteTime(ctx context.Context) {
	_, _ = j.config.Etcd.Put(ctx, notedTime, j.progressAt(0))
}

func (j *Journal) watchClock(ctx context.Context) {
	failures := logging.NewFailureLog(j.config.Log, "this machine's clock has gone back; rlsd counts on from the time before, until the clock returns or has held for a day")
	var reloading *counts
	wait.Every(ctx, checkClockEvery, func() {
		wall := j.config.Now()
		present := j.config.Counters.Clock.Present(wall)
		if behind := present.Sub(wall); behind > 0 {
			failures.Report(fmt.Errorf("it is %s behind", behind.Round(time.Second)))
		} else {
			failures.Report(nil)
		}
		if c := j.counts.Load(); c != reloading && c.ledger.LastStart() > present.Unix()+counters.MaxClockLead {
			reloading = c
			j.config.Mirror.Reload(errClockCameBack)
		}
	})
}
