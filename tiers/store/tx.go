package store

import (
	"cmp"
	"fmt"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	auditv1 "example.com/rlsd/gen/rlsd/audit/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/tiers"
)

// By default etcd takes 1.5 MiB in a transaction, and 128 conditions or
// operations. Transactions may nest, and those on any one path share the 128.
const (
	maxCompares      = 64
	nestedOperations = 50

	// A batch ends once it reaches one of these. They are low enough that the
	// account which takes the batch past them still fits, however large it is.
	batchCompares   = 62
	batchOperations = 1000
	batchBytes      = 512 << 10
)

// Tx collects changes to a state. They commit together with their audit entries,
// and only if the records that they rest on are unchanged. Reads see the state
// as it was, without them.
type Tx struct {
	*State
	// Now is the second of the write.
	Now int64
	// Horizon is a second that has passed by every clock. It is 0 in a draft.
	Horizon int64

	compares    []clientv3.Cmp
	operations  []clientv3.Op
	entries     []*auditv1.Entry
	neededPlans []string
	newMeters   []string
	exclusive   bool
	// closed ends a batch early.
	closed bool
	bytes  int
	err    error
}

// Draft returns a transaction that is never committed, to see what a write would do.
func (s *State) Draft(now int64) *Tx { return &Tx{State: s, Now: now} }

// Edit starts a change to a copy of an account, which is empty if the account is not registered.
func (tx *Tx) Edit(id string) *tiers.Edit {
	account, version := tx.Account(id)
	return &tiers.Edit{
		ID: id, Account: cmp.Or(account, &tiersv1.Account{}), Version: version, Catalog: tx.Catalog, Now: tx.Now, Horizon: tx.Horizon,
		RevokedKey: func(keyID string) *tiersv1.Key { return tx.revokedKey(id, keyID) },
	}
}

// Audit adds an entry to the audit trail. The write fills in who, when and why.
func (tx *Tx) Audit(entry *auditv1.Entry) {
	tx.entries = append(tx.entries, entry)
	tx.bytes += proto.Size(entry)
}

// Entries are the audit entries so far.
func (tx *Tx) Entries() []*auditv1.Entry { return tx.entries }

// Changed says whether there is anything to commit.
func (tx *Tx) Changed() bool { return len(tx.operations)+len(tx.entries) > 0 }

// Err is why the transaction cannot commit, such as a put on a damaged record.
func (tx *Tx) Err() error { return tx.err }

// Exclusive makes any other write since the transaction began a conflict. It is
// for a change that rests on the absence of something.
func (tx *Tx) Exclusive() { tx.exclusive = true }

// Full says that a batch should end here.
func (tx *Tx) Full() bool {
	return tx.closed || len(tx.compares) >= batchCompares || len(tx.operations) >= batchOperations || tx.bytes >= batchBytes
}

// auditRecord is Audit for the deletion or change of a record. If the record is
// damaged, the entry says so, since it cannot show what the record held.
func (tx *Tx) auditRecord(key string, entry *auditv1.Entry) {
	if tx.intact(key) != nil {
		entry.Lines = []string{fmt.Sprintf("- damaged record %q", key)}
	}
	tx.Audit(entry)
}

func (tx *Tx) put(key string, value proto.Message) {
	tx.err = cmp.Or(tx.err, tx.intact(key))
	tx.needUnchanged(key)
	tx.putAnyway(key, value)
}

func (tx *Tx) putAnyway(key string, value proto.Message) {
	encoded, err := record.Encode(value)
	tx.err = cmp.Or(tx.err, err)
	tx.operations = append(tx.operations, clientv3.OpPut(key, string(encoded)))
	tx.bytes += len(key) + len(encoded)
}

func (tx *Tx) delete(key string) {
	tx.needUnchanged(key)
	tx.operations = append(tx.operations, clientv3.OpDelete(key))
}

func (tx *Tx) needUnchanged(key string) {
	tx.compares = append(tx.compares, etcdclient.Unchanged(key, tx.version(key)))
}

// needPlan makes the transaction fail, and so run again, if another writer has deleted the plan.
func (tx *Tx) needPlan(name string) {
	if tx.Plans[name] != nil && !slices.Contains(tx.neededPlans, name) {
		tx.neededPlans = append(tx.neededPlans, name)
		tx.compares = append(tx.compares, clientv3.Compare(clientv3.CreateRevision(plans.key(name)), ">", 0))
	}
}

// fitEtcd keeps a transaction of any size within etcd's limit on conditions and operations.
// If there are too many conditions, it replaces them with one that implies them all: that
// nothing else was written. If there are many operations, it nests them in groups.
func (tx *Tx) fitEtcd(nothingElseWritten clientv3.Cmp) (compares []clientv3.Cmp, operations []clientv3.Op) {
	compares = tx.compares
	if tx.exclusive {
		compares = append(compares, nothingElseWritten)
	}
	if len(compares) > maxCompares {
		compares = []clientv3.Cmp{nothingElseWritten}
	}
	if len(tx.operations) <= nestedOperations {
		return compares, tx.operations
	}
	for some := range slices.Chunk(tx.operations, nestedOperations) {
		operations = append(operations, clientv3.OpTxn(nil, some, nil))
	}
	return compares, operations
}
