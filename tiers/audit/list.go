package audit

import (
	"context"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	auditv1 "example.com/rlsd/gen/rlsd/audit/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/tiers"
)

// maxReads bounds the requests to etcd for one call of List, however few entries match.
const maxReads = 32

// Query says which entries to list. An empty field matches every entry.
type Query struct {
	Account, Actor, ImportID string
	// Action is either a full action such as contract.add, or a group such as contract.
	Action string
	// From and Until are Unix seconds.
	From, Until int64
	// FoldImports lists each import as one entry, unless an account or an import is asked for.
	FoldImports bool
	Start       Position
}

// Position is an entry's place in a listing. The zero value is the beginning.
type Position struct {
	Batch string
	Index int
}

// Listed is an entry, with the import that it belongs to.
type Listed struct {
	*auditv1.Entry
	ImportID string
	// Import is set only on an entry that stands for a whole import.
	Import *auditv1.ImportSummary
}

// listing is one call of List on its way.
type listing struct {
	*Trail
	Query
	take func(Listed) bool
	// skipTo is the first name that may still be listed.
	skipTo string
}

// List gives entries to take, newest first, until take declines one. An import's entries come
// together, at the time at which it began. The result is where to go on, or nil at the end.
func (t *Trail) List(ctx context.Context, query Query, take func(Listed) bool) (*Position, error) {
	next, end := query.names()
	next = max(next, query.Start.Batch)

	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), etcdclient.LongTimeout)
	defer cancel()
	l := &listing{Trail: t, Query: query, take: take}
	for range maxReads {
		batches, more, err := l.read(ctx, next, end)
		if err != nil {
			return nil, unreadable(err)
		}
		for _, kv := range batches {
			if declined := l.offer(kv); declined != nil {
				return declined, nil
			}
		}
		next = max(more, l.skipTo)
		if more == "" || next >= end {
			return nil, nil
		}
	}
	return &Position{Batch: next}, nil
}

func (l *listing) read(ctx context.Context, from, end string) (batches []*mvccpb.KeyValue, next string, err error) {
	if l.Account != "" {
		return l.readAccount(ctx, l.Account, from, end)
	}
	return l.readLog(ctx, from, end)
}

// names gives the range of the batches to read.
func (q Query) names() (start, end string) {
	if q.Account == "" && q.ImportID != "" {
		return q.ImportID + "/", pastImport(q.ImportID)
	}
	return timeName(tiers.EndOf(q.Until) - 1), timeName(q.From) + "\xff"
}

// offer passes a batch's entries to take. If take declines an entry, offer returns that entry's position.
func (l *listing) offer(kv *mvccpb.KeyValue) *Position {
	name, inLog := nameOf(kv), l.Account == ""
	position := name.own
	if inLog {
		position = name.String()
	}
	if position < l.skipTo {
		return nil
	}
	batch := l.decode(kv)
	entries, listed := batch.Entries, Listed{ImportID: name.importID}
	if inLog && name.importID != "" && len(entries) > 0 {
		// All of an import's entries have one actor and one action, so if the first does not match, none does.
		first := entries[0]
		if !l.matchesWrite(first) {
			l.skipTo = pastImport(name.importID)
		} else if l.FoldImports && l.ImportID == "" {
			l.skipTo, listed.Import = pastImport(name.importID), batch.Import
			entries = []*auditv1.Entry{{Time: first.Time, Actor: first.Actor, Action: first.Action, Reason: first.Reason}}
		}
	}
	for index, entry := range entries {
		listed.Entry = entry
		alreadyListed := position == l.Start.Batch && index < l.Start.Index
		if !alreadyListed && l.matches(listed) && !l.take(listed) {
			return &Position{position, index}
		}
	}
	return nil
}

func (q Query) matchesWrite(entry *auditv1.Entry) bool {
	group, _, _ := strings.Cut(entry.Action, ".")
	// A person with no verified address is named "USERNAME (SUBJECT)", and people search for the first part.
	username, _, _ := strings.Cut(entry.Actor, " (")
	return (q.Actor == "" || strings.EqualFold(q.Actor, entry.Actor) || strings.EqualFold(q.Actor, username)) &&
		(q.Action == "" || strings.EqualFold(q.Action, entry.Action) || strings.EqualFold(q.Action, group))
}

func (q Query) matches(listed Listed) bool {
	return q.matchesWrite(listed.Entry) &&
		(q.Account == "" || q.Account == listed.Account) &&
		(q.ImportID == "" || q.ImportID == listed.ImportID)
}
