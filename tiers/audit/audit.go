// Package audit is the trail of changes in etcd: how a write's entries are
// stored, listed and pruned.
//
// The entries of one transaction are one batch in the log, and each account has
// an index that points to its batches. A batch's name counts down with time,
// because etcd can page only in rising order and readers want the newest first.
// The batches of an import lie together under its id, so that a reader can step over them.
package audit

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/types/known/timestamppb"

	auditv1 "example.com/rlsd/gen/rlsd/audit/v1"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/tiers"
)

// readSize is how many batches one request to etcd asks for.
const readSize = 64

// Trail reads and prunes the entries.
type Trail struct {
	etcd *clientv3.Client
	log  *slog.Logger
}

// NewTrail returns the trail in this etcd.
func NewTrail(etcd *clientv3.Client, log *slog.Logger) *Trail { return &Trail{etcd, log} }

// Write is what the entries of one transaction share.
type Write struct {
	Actor, Action, Reason string
	Second                int64
	// Head is the revision of the write before this one. It orders the writes of one second.
	Head int64
	// Import is set if the transaction is one of an import's.
	Import *Import
}

// Operations store the transaction's entries as one batch, and point to it from
// each account that it touches.
func Operations(write Write, entries []*auditv1.Entry) ([]clientv3.Op, error) {
	name := batchName{own: fmt.Sprintf("%s-%016x-%.8s", timeName(write.Second), math.MaxInt64-write.Head, rand.Text())}
	for _, entry := range entries {
		entry.Time, entry.Actor, entry.Action, entry.Reason = timestamppb.New(time.Unix(write.Second, 0)), write.Actor, write.Action, write.Reason
	}
	batch := &auditv1.AuditBatch{Entries: entries}
	if write.Import != nil {
		name.importID = write.Import.add(name.own, batch)
	}
	encoded, err := record.Encode(batch)
	keys, pointer := indexKeys(name, batch)
	var operations []clientv3.Op
	for _, key := range keys {
		operations = append(operations, clientv3.OpPut(key, pointer))
	}
	if batch.Series == name.own {
		operations = append(operations, clientv3.OpPut(layout.AuditSeries+batch.Series, ""))
	}
	return append(operations, clientv3.OpPut(layout.AuditLog+name.String(), string(encoded))), err
}

// batchName is a batch's place in the log.
type batchName struct{ importID, own string }

func (n batchName) String() string {
	if n.importID == "" {
		return n.own
	}
	return n.importID + "/" + n.own
}

func nameOf(kv *mvccpb.KeyValue) batchName {
	return parseName(strings.TrimPrefix(string(kv.Key), layout.AuditLog))
}

func parseName(name string) batchName {
	if importID, own, found := strings.Cut(name, "/"); found {
		return batchName{importID, own}
	}
	return batchName{own: name}
}

// timeName starts the name of every batch of that second.
func timeName(second int64) string {
	return fmt.Sprintf("%010x", tiers.Never-second)
}

// readLog reads some batches, and says at which name to go on, if any.
func (t *Trail) readLog(ctx context.Context, from, end string) (batches []*mvccpb.KeyValue, next string, err error) {
	listed, err := t.etcd.Get(ctx, layout.AuditLog+from, clientv3.WithRange(layout.AuditLog+end), clientv3.WithLimit(readSize))
	if err != nil {
		return nil, "", err
	}
	if listed.More {
		next = nameOf(listed.Kvs[len(listed.Kvs)-1]).String() + "\x00"
	}
	return listed.Kvs, next, nil
}

func (t *Trail) decode(kv *mvccpb.KeyValue) *auditv1.AuditBatch {
	batch := &auditv1.AuditBatch{}
	if err := record.Decode(kv.Value, batch); err != nil {
		t.log.Error("skipping an audit record that cannot be read", "key", string(kv.Key), "error", err)
		return &auditv1.AuditBatch{}
	}
	return batch
}

func unreadable(err error) error {
	return tiers.Fail(tiers.ErrUnavailable, "cannot read the audit trail from etcd (%v); check etcd and try again", err)
}
