package etcdclient

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/wait"
)

const (
	// PageTimeout bounds the reading or writing of many keys at once.
	PageTimeout = 30 * time.Second
	// keysPerPage is large because etcd counts all the remaining keys for every page.
	keysPerPage = 50_000

	leaseSeconds = 10
)

// EachKeyPage visits the names of the keys in [from, end) in order, at a revision or with 0 the latest.
func EachKeyPage(ctx context.Context, kv clientv3.KV, from, end string, revision int64, visit func(keys []string) error) error {
	for {
		pageCtx, cancel := context.WithTimeout(ctx, PageTimeout)
		page, err := kv.Get(pageCtx, from, clientv3.WithRange(end), clientv3.WithRev(revision), clientv3.WithKeysOnly(), clientv3.WithLimit(keysPerPage))
		cancel()
		if err != nil {
			return fmt.Errorf("list etcd's keys: %w", err)
		} else if len(page.Kvs) == 0 {
			return nil
		}
		keys := make([]string, len(page.Kvs))
		for i, found := range page.Kvs {
			keys[i] = string(found.Key)
		}
		more := page.More
		if err := visit(keys); err != nil || !more {
			return err
		}
		from = After(keys[len(keys)-1])
	}
}

// After returns the first possible key after this one.
func After(key string) string { return key + "\x00" }

// LeasedKey is a key that lasts until it is released or its process ends.
type LeasedKey struct {
	Key string
	// Revision is the one at which the key was written.
	Revision int64
	// Release deletes the key. It may be called more than once.
	Release func()
}

// PutLeased writes a new key under the prefix, and keeps its lease alive until it is released or ctx ends.
func PutLeased(ctx context.Context, client *clientv3.Client, prefix, value string) (LeasedKey, error) {
	callCtx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	lease, err := client.Grant(callCtx, leaseSeconds)
	if err != nil {
		return LeasedKey{}, err
	}
	held, stop := context.WithCancel(ctx)
	released := make(chan struct{})
	go func() {
		defer close(released)
		renewLease(held, client, lease.ID)
		revokeCtx, cancel := context.WithTimeout(ctx, Timeout)
		defer cancel()
		_, _ = client.Revoke(revokeCtx, lease.ID) // Otherwise it expires.
	}()
	leased := LeasedKey{Key: prefix + rand.Text(), Release: func() { stop(); <-released }}
	put, err := client.Put(callCtx, leased.Key, value, clientv3.WithLease(lease.ID))
	if err != nil {
		leased.Release()
		return LeasedKey{}, err
	}
	leased.Revision = put.Header.Revision
	return leased, nil
}

func renewLease(ctx context.Context, client clientv3.Lease, lease clientv3.LeaseID) {
	for wait.Sleep(ctx, time.Second) {
		_, _ = client.KeepAliveOnce(ctx, lease) // The next attempt may still be in time.
	}
}

// DeleteAllBut deletes the keys under prefix, except those under the longer prefix kept.
func DeleteAllBut(prefix, kept string) []clientv3.Op {
	return []clientv3.Op{
		clientv3.OpDelete(prefix, clientv3.WithRange(kept)),
		clientv3.OpDelete(clientv3.GetPrefixRangeEnd(kept), clientv3.WithRange(clientv3.GetPrefixRangeEnd(prefix))),
	}
}
