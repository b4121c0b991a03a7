package store

import (
	"iter"
	"strings"

	"google.golang.org/protobuf/proto"

	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
)

// Kind is a kind of record that every replica holds in memory, such as
//
//	const webhooks store.Kind[*notifyv1.Webhook] = layout.KindWebhooks
//
// A kind needs no registering. The store mirrors the bytes of every kind, so a
// replica carries those of a later release without knowing them.
type Kind[M proto.Message] string

// Record is one record of a Kind. Value is the caller's own copy. To keep the
// fields that a later release added, change it and put it back.
type Record[M proto.Message] struct {
	Name    string
	Version int64
	Value   M
}

// rawRecord is a record as etcd holds it.
type rawRecord struct {
	key, value string
	version    int64
}

func (k Kind[M]) key(name string) string { return layout.Record(string(k), name) }

// Get finds a record. One that cannot be read counts as absent.
func (k Kind[M]) Get(state *State, name string) (Record[M], bool) {
	raw, found := state.records.Get(rawRecord{key: k.key(name)})
	if !found {
		return Record[M]{}, false
	}
	decoded, err := k.decode(raw)
	return decoded, err == nil
}

// All yields the records in order of name.
func (k Kind[M]) All(state *State) iter.Seq[Record[M]] {
	return func(yield func(Record[M]) bool) {
		prefix := k.key("")
		state.records.AscendGreaterOrEqual(rawRecord{key: prefix}, func(raw rawRecord) bool {
			if !strings.HasPrefix(raw.key, prefix) {
				return false
			}
			decoded, err := k.decode(raw)
			return err != nil || yield(decoded)
		})
	}
}

// Revision differs between two states of one Store if any record of the kind does.
func (k Kind[M]) Revision(state *State) int64 {
	return max(state.loadedAt, state.changedAt[string(k)])
}

// Damaged says whether etcd holds a record of this name that cannot be read.
func (k Kind[M]) Damaged(state *State, name string) bool { return state.damaged[k.key(name)] != 0 }

// Put writes a record. The transaction fails if the record has changed since the transaction's state was read.
func (k Kind[M]) Put(tx *Tx, name string, value M) { tx.put(k.key(name), value) }

// Delete deletes a record, even a damaged one, on the same condition.
func (k Kind[M]) Delete(tx *Tx, name string) { tx.delete(k.key(name)) }

func (k Kind[M]) decode(raw rawRecord) (Record[M], error) {
	var none M
	value := none.ProtoReflect().New().Interface().(M)
	if err := record.Decode([]byte(raw.value), value); err != nil {
		return Record[M]{}, err
	}
	return Record[M]{Name: raw.key[len(k.key("")):], Version: raw.version, Value: value}, nil
}
