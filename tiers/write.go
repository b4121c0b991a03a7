package tiers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/record"
)

const (
	// etcdTimeout bounds one write, with its wait for a turn and all its attempts.
	etcdTimeout = 4 * time.Second

	// By default etcd takes 128 operations and 1.5 MiB in a transaction. A batch
	// stops at these, which leaves room for the largest account after them.
	batchCompares = 62
	batchBytes    = 512 << 10
)

// intent is what every write request says beside its subject.
type intent struct {
	reason string
	dryRun bool
}

type writeRequest interface {
	GetReason() string
	GetDryRun() bool
}

func intentOf(request writeRequest) intent {
	return intent{request.GetReason(), request.GetDryRun()}
}

// transaction collects changes to a snapshot. It commits only if what they
// rest on is still so, and together with their audit entries.
type transaction struct {
	*snapshot
	// head is the revision of the last write before this one began.
	head int64
	now  int64

	compares     []clientv3.Cmp
	operations   []clientv3.Op
	audit        []*adminv1.AuditEntry
	guardedPlans []string
	// exclusive makes any other write since head a conflict.
	exclusive bool
	// closed ends a batch early.
	closed bool
	bytes  int
	err    error
}

// write runs build on the current state and commits the result, again if another
// writer came between. On return this replica enforces it. The revision is 0 if
// nothing was written.
func (s *Store) write(ctx context.Context, action string, intent intent, build func(*transaction) error) (revision int64, err error) {
	var check checker
	if check.text("reason", intent.reason); check.failed() {
		return 0, check.err()
	}
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	select {
	case s.writing <- struct{}{}:
		defer func() { <-s.writing }()
	case <-ctx.Done():
		return 0, unreachable(ctx.Err())
	}
	for lost := 0; ; lost++ {
		tx, err := s.begin(ctx)
		if err != nil && lost > 1 {
			return 0, fail(ErrUnavailable, "other writers came first %d times, so nothing was changed; try again", lost)
		} else if err != nil {
			return 0, err
		}
		if err := cmp.Or(build(tx), tx.err); err != nil || intent.dryRun || len(tx.audit) == 0 {
			return 0, err
		}
		auditing, err := tx.auditOperations(CallerOf(ctx).Name, action, intent.reason)
		if err != nil {
			return 0, err
		}
		if revision, err := s.commit(ctx, tx, auditing); revision != 0 || err != nil {
			return revision, err
		}
	}
}

// commit returns 0 and no error if the transaction lost to another.
func (s *Store) commit(ctx context.Context, tx *transaction, auditing []clientv3.Op) (int64, error) {
	operations := slices.Concat(tx.operations, auditing, []clientv3.Op{s.mirror.Touch()})
	if tx.exclusive {
		tx.compares = append(tx.compares, s.mirror.StillAt(tx.head))
	}
	response, err := s.etcd.Txn(clientv3.WithRequireLeader(ctx)).If(tx.compares...).Then(operations...).Commit()
	if err != nil {
		return 0, fail(ErrUnavailable, "etcd did not confirm the change, which may or may not have been saved (%v); send it again, with the same request id if it has one", err)
	}
	if !response.Succeeded {
		return 0, nil
	}
	if err := s.mirror.WaitFor(ctx, response.Header.Revision); err != nil {
		return 0, fail(ErrUnavailable, "the change was saved, but this replica does not enforce it yet (%v); check its link to etcd", err)
	}
	return response.Header.Revision, nil
}

// begin starts from a state that holds every write that finished before the
// call, on any replica.
func (s *Store) begin(ctx context.Context) (*transaction, error) {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	head, err := s.mirror.SyncHead(ctx)
	if err != nil {
		return nil, unreachable(err)
	}
	return &transaction{snapshot: s.state(), head: head, now: s.now().Unix()}, nil
}

func unreachable(err error) error {
	return fail(ErrUnavailable, "etcd did not answer, so nothing was changed (%v); check etcd and try again", err)
}

// put is putRecord with its audit entry.
func (tx *transaction) put(key string, version int64, value proto.Message, entry *adminv1.AuditEntry) {
	if tx.intact(key) != nil {
		entry.Changes = []string{fmt.Sprintf("- damaged record %q", key)}
	}
	tx.putRecord(key, version, value)
	tx.addAudit(entry)
}

func (tx *transaction) addAudit(entry *adminv1.AuditEntry) {
	tx.audit = append(tx.audit, entry)
	tx.bytes += proto.Size(entry)
}

// putRecord writes a record that was read at version, or deletes it if value is nil.
func (tx *transaction) putRecord(key string, version int64, value proto.Message) {
	operation := clientv3.OpDelete(key)
	if value == nil {
		version = cmp.Or(version, tx.damaged[key])
	} else {
		encoded, err := record.Encode(value)
		tx.err = cmp.Or(tx.err, tx.intact(key), err)
		operation = clientv3.OpPut(key, string(encoded))
	}
	tx.compares = append(tx.compares, clientv3.Compare(clientv3.ModRevision(key), "=", version))
	tx.operations = append(tx.operations, operation)
	tx.bytes += len(operation.ValueBytes())
}

// putAccount deletes the account if after is nil.
func (tx *transaction) putAccount(id string, version int64, before, after *tiersv1.Account) {
	entry := &adminv1.AuditEntry{Account: id, Before: accountSubject(id, before), After: accountSubject(id, after)}
	if after == nil {
		tx.put(accountPrefix+id, version, nil, entry)
		return
	}
	tx.put(accountPrefix+id, version, after, entry)
	for _, subscription := range after.Subscriptions {
		if name := subscription.Plan; tx.plans[name] != nil && !slices.Contains(tx.guardedPlans, name) {
			tx.guardedPlans = append(tx.guardedPlans, name)
			tx.compares = append(tx.compares, clientv3.Compare(clientv3.CreateRevision(planPrefix+name), ">", 0))
		}
	}
}

func (tx *transaction) full() bool {
	return tx.closed || len(tx.compares) >= batchCompares || tx.bytes >= batchBytes
}

// intact refuses a damaged record, so that none is overwritten unawares.
func (s *snapshot) intact(key string) error {
	if s.damaged[key] == 0 {
		return nil
	}
	return fail(ErrRefused, "the record %q in etcd is damaged or from a newer rlsd; delete it, then create it again or import it from an export", key)
}

func checkVersion(kind, name string, expected *int64, actual int64) error {
	if expected == nil || *expected == actual {
		return nil
	}
	return fail(ErrStale, "%s %q is at version %d, not %d: it was changed since it was read; read it again, then retry", kind, name, actual, *expected)
}
