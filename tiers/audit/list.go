package audit

import (
	"context"
	"strings"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/tiers"
)

// maxReads bounds the requests to etcd for one filtered page.
const maxReads = 32

// listing is one page on its way.
type listing struct {
	*Trail
	request  *adminv1.ListAuditRequest
	page     *adminmsg.Page
	response adminv1.ListAuditResponse
	// skipTo is the first name that may still be listed.
	skipTo string
}

// List lists changes, newest first. An import's entries come together, at the time at which it began.
func (t *Trail) List(ctx context.Context, request *adminv1.ListAuditRequest) (*adminv1.ListAuditResponse, error) {
	page, err := adminmsg.NewPage(request.PageSize, request.PageToken)
	if err != nil {
		return nil, err
	}
	next, end, err := rangeOf(request)
	if err != nil {
		return nil, err
	}
	next = max(next, page.Start.Name)

	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(ctx), etcdclient.LongTimeout)
	defer cancel()
	l := &listing{Trail: t, request: request, page: page}
	for range maxReads {
		batches, more, err := l.read(ctx, next, end)
		if err != nil {
			return nil, unreadable(err)
		}
		for _, kv := range batches {
			if !l.add(kv) {
				return &l.response, nil
			}
		}
		if next = max(more, l.skipTo); more == "" || next >= end {
			return &l.response, nil
		}
	}
	l.response.NextPageToken = adminmsg.Cursor{Name: next}.Token()
	return &l.response, nil
}

func (l *listing) read(ctx context.Context, from, end string) (batches []*mvccpb.KeyValue, next string, err error) {
	if l.request.Account != "" {
		return l.readAccount(ctx, l.request.Account, from, end)
	}
	return l.readLog(ctx, from, end)
}

// rangeOf gives the names of the batches to read.
func rangeOf(request *adminv1.ListAuditRequest) (start, end string, err error) {
	var check tiers.Checker
	from, until := adminmsg.ReadSecond(&check, "from", request.From), adminmsg.ReadSecond(&check, "until", request.Until)
	check.Span(from, until)
	start, end = timeName(tiers.EndOf(until)-1), timeName(from)+"\xff"
	if request.Account != "" {
		check.AccountID(request.Account)
	} else if request.ImportId != "" {
		start, end = check.Name("import_id", request.ImportId)+"/", pastImport(request.ImportId)
	}
	return start, end, check.Err()
}

// add lists a batch's entries, and is false once the page is full.
func (l *listing) add(kv *mvccpb.KeyValue) bool {
	name, inLog := nameOf(kv), l.request.Account == ""
	position := name.own
	if inLog {
		position = name.String()
	}
	if position < l.skipTo {
		return true
	}
	batch := l.decode(kv)
	entries := batch.Entries
	if inLog && name.importID != "" && len(entries) > 0 {
		// All of an import's entries have one actor and one action, so its first speaks for the rest.
		if first := entries[0]; !l.matchesWrite(first) {
			l.skipTo = pastImport(name.importID)
		} else if l.request.FoldImports && l.request.ImportId == "" {
			l.skipTo = pastImport(name.importID)
			entries = []*adminv1.AuditEntry{{Time: first.Time, Actor: first.Actor, Action: first.Action, Reason: first.Reason, Import: batch.Import}}
		}
	}
	for index, entry := range entries {
		entry.ImportId = name.importID
		if (position == l.page.Start.Name && index < l.page.Start.Index) || !l.matches(entry) {
			continue
		}
		if l.page.Full() {
			l.response.NextPageToken = adminmsg.Cursor{Name: position, Index: index}.Token()
			return false
		}
		Explain(entry)
		adminmsg.AddToPage(l.page, &l.response.Entries, entry)
	}
	return true
}

func (l *listing) matchesWrite(entry *adminv1.AuditEntry) bool {
	group, _, _ := strings.Cut(entry.Action, ".")
	return (l.request.Actor == "" || strings.EqualFold(l.request.Actor, entry.Actor)) &&
		(l.request.Action == "" || strings.EqualFold(l.request.Action, entry.Action) || strings.EqualFold(l.request.Action, group))
}

func (l *listing) matches(entry *adminv1.AuditEntry) bool {
	return l.matchesWrite(entry) &&
		(l.request.Account == "" || l.request.Account == entry.Account) &&
		(l.request.ImportId == "" || l.request.ImportId == entry.ImportId)
}
