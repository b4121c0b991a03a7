package etcdclient

import (
	"errors"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// ErrRaced is for a write that did not happen, because what it was based on had changed.
var ErrRaced = errors.New("another replica wrote first")

// Unchanged is the condition that a key was last written at revision, or with 0 that it does not exist.
func Unchanged(key string, revision int64) clientv3.Cmp {
	return clientv3.Compare(clientv3.ModRevision(key), "=", revision)
}
