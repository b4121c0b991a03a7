package backup

import (
	"context"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/mirror"
)

// A value may be empty or take a megabyte, so no one number of keys suits every read.
// Each kind of key begins with a small read. The number then doubles, for as long as
// the values that were just read suggest that the next read stays within bytesPerRead.
const (
	firstRead, largestRead = 8, 1024
	bytesPerRead           = 1 << 20
)

// visitEtcd gives every key that has no lease. It lists the names first, since
// etcd is quick to read a range only if it ends at the last key that is wanted.
func visitEtcd(ctx context.Context, listing mirror.Listing, visit Visitor) error {
	kind, count := "", firstRead
	return etcdclient.EachKeyPage(ctx, listing.Client, layout.Root, clientv3.GetPrefixRangeEnd(layout.Root), listing.Revision, func(keys []string) error {
		for len(keys) > 0 {
			if next := kindOf(keys[0]); next != kind {
				kind, count = next, firstRead
			}
			n := 1
			for n < min(count, len(keys)) && strings.HasPrefix(keys[n], kind) {
				n++
			}
			size, err := visitRange(ctx, listing, keys[0], keys[n-1], visit)
			if err != nil {
				return err
			}
			keys, count = keys[n:], max(1, min(2*count, largestRead, n*bytesPerRead/(size+1)))
		}
		return nil
	})
}

func visitRange(ctx context.Context, listing mirror.Listing, first, last string, visit Visitor) (size int, err error) {
	ctx, cancel := context.WithTimeout(ctx, etcdclient.PageTimeout)
	defer cancel()
	page, err := listing.Client.Get(ctx, first, clientv3.WithRange(etcdclient.After(last)), clientv3.WithRev(listing.Revision))
	if err != nil {
		return 0, err
	}
	for _, kv := range page.Kvs {
		size += len(kv.Value)
		if kv.Lease == 0 {
			if err := visit(string(kv.Key), kv.Value); err != nil {
				return 0, err
			}
		}
	}
	return size, nil
}

// kindOf returns a key's directory, to at most two levels below the root, such as /rlsd/tiers/accounts/.
func kindOf(key string) string {
	end := len(layout.Root)
	for range 2 {
		end += strings.IndexByte(key[end:], '/') + 1
	}
	return key[:end]
}
