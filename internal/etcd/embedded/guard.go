package embedded

import (
	"context"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.etcd.io/etcd/server/v3/proxy/grpcproxy/adapter"
)

// newClient returns a client whose writes fail while the disk is exhausted, with the error
// that etcd gives at its quota. It looks before every write, since another program can
// fill a disk faster than regular measurements would notice.
func newClient(server *etcdserver.EtcdServer, disk *Disk) *clientv3.Client {
	client := v3client.New(server)
	client.KV = clientv3.NewKVFromKVClient(adapter.KvServerToKvClient(guardedKV{v3rpc.NewQuotaKVServer(server), disk}), client)
	client.Lease = guardedLease{client.Lease, disk}
	client.Maintenance = maintenance{client.Maintenance, server}
	return client
}

type guardedKV struct {
	pb.KVServer
	disk *Disk
}

func guarded[Request, Response any](ctx context.Context, disk *Disk, write func(context.Context, Request) (*Response, error), request Request) (*Response, error) {
	if disk.exhausted() {
		return nil, rpctypes.ErrNoSpace
	}
	return write(ctx, request)
}

func (g guardedKV) Put(ctx context.Context, request *pb.PutRequest) (*pb.PutResponse, error) {
	return guarded(ctx, g.disk, g.KVServer.Put, request)
}

func (g guardedKV) DeleteRange(ctx context.Context, request *pb.DeleteRangeRequest) (*pb.DeleteRangeResponse, error) {
	return guarded(ctx, g.disk, g.KVServer.DeleteRange, request)
}

func (g guardedKV) Compact(ctx context.Context, request *pb.CompactionRequest) (*pb.CompactionResponse, error) {
	return guarded(ctx, g.disk, g.KVServer.Compact, request)
}

func (g guardedKV) Txn(ctx context.Context, request *pb.TxnRequest) (*pb.TxnResponse, error) {
	if onlyReads(request) {
		return g.KVServer.Txn(ctx, request)
	}
	return guarded(ctx, g.disk, g.KVServer.Txn, request)
}

// onlyReads reports whether a transaction writes nothing. It looks into nested transactions, because
// the fence wraps every transaction in one of its own.
func onlyReads(request *pb.TxnRequest) bool {
	for _, op := range slices.Concat(request.Success, request.Failure) {
		nested := op.GetRequestTxn()
		if op.GetRequestRange() == nil && (nested == nil || !onlyReads(nested)) {
			return false
		}
	}
	return true
}

type guardedLease struct {
	clientv3.Lease
	disk *Disk
}

func (g guardedLease) Grant(ctx context.Context, seconds int64) (*clientv3.LeaseGrantResponse, error) {
	return guarded(ctx, g.disk, g.Lease.Grant, seconds)
}

// maintenance defragments directly, since the in-process client's own Defragment panics.
type maintenance struct {
	clientv3.Maintenance
	server *etcdserver.EtcdServer
}

func (m maintenance) Defragment(context.Context, string) (*clientv3.DefragmentResponse, error) {
	return &clientv3.DefragmentResponse{}, m.server.Defragment()
}
