package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	storagev1 "example.com/rlsd/gen/rlsd/storage/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/fence"
	"example.com/rlsd/internal/etcd/layout"
)

// recordOverhead is about what etcd spends on a record beyond its key and value.
const recordOverhead = 64

// Check reads a whole file and writes nothing. It fails wherever Restore would refuse.
func (s *Service) Check(ctx context.Context, in io.Reader, replace bool) (*storagev1.BackupSummary, error) {
	file, err := newReader(in)
	if err != nil {
		return nil, err
	}
	if err := file.eachBatch(func([]entry) error { return ctx.Err() }); err != nil {
		return nil, err
	}
	return file.summary, s.admit(ctx, file.summary, replace)
}

// Restore replaces the data with that of a file, for which Check has returned the summary.
// The file is too large to be held between the two, so the caller reads it twice.
func (s *Service) Restore(ctx context.Context, in io.Reader, checked *storagev1.BackupSummary, replace bool, reason string) error {
	file, err := newReader(in)
	if err != nil {
		return err
	}
	errChanged := badFile(errors.New("it is not the one that was checked"))
	if !proto.Equal(file.summary.GetTaken(), checked.GetTaken()) || file.summary.GetPartial() != checked.GetPartial() {
		return errChanged
	}
	if err := s.admit(ctx, checked, replace); err != nil {
		return err
	}
	err = s.config.Fence.Replace(ctx, int(checked.GetFormat()), func(etcd clientv3.KV) error {
		if err := s.clear(ctx, etcd, checked); err != nil {
			return err
		}
		err := file.eachBatch(func(entries []entry) error { return put(ctx, etcd, entries) })
		if err == nil && !proto.Equal(file.summary, checked) {
			return errChanged
		}
		return err
	})
	if errors.Is(err, fence.ErrOldReplica) {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	} else if err != nil {
		return err
	}
	return s.config.Replica.Restored(ctx, checked, reason)
}

// admit refuses a restore that would overwrite accounts or rules unasked, or fill etcd.
func (s *Service) admit(ctx context.Context, summary *storagev1.BackupSummary, replace bool) error {
	// A partial backup keeps etcd's history, which must be in the present format by then.
	if refusal := s.config.Fence.Refusal(); summary.GetPartial() && errors.Is(refusal, fence.ErrConverting) {
		return fmt.Errorf("%w: %w", ErrRefused, refusal)
	}
	stored, err := s.config.Fence.HasAccountsOrRules(ctx)
	if err != nil {
		return fmt.Errorf("etcd did not answer, so nothing was restored: %w", err)
	}
	// After etcd has lost its data, the accounts are only in the replicas' memory. Restoring a
	// partial backup of that same memory overwrites nothing, so it needs no consent.
	ofThisMemory := summary.GetPartial() && summary.GetDataset() == s.config.Fence.ID()
	if !replace && (stored || s.config.Replica.HasAccountsOrRules() && !ofThisMemory) {
		return ErrNotEmpty
	}
	if err := s.config.Space.CheckSpace(ctx, spaceFor(summary), !summary.GetPartial()); err != nil {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return nil
}

// spaceFor allows a fifth for the parts of etcd's pages that stay empty.
func spaceFor(summary *storagev1.BackupSummary) int64 {
	return (summary.GetBytes() + recordOverhead*summary.GetRecords()) * 6 / 5
}

// clear deletes what the backup replaces, a page at a time, since etcd does nothing else during a delete.
func (s *Service) clear(ctx context.Context, etcd clientv3.KV, summary *storagev1.BackupSummary) error {
	prefixes := []string{layout.Root}
	if summary.GetPartial() {
		prefixes = inMemory()
	}
	for _, span := range spansWithout(prefixes, s.local) {
		err := etcdclient.EachKeyPage(ctx, etcd, span.from, span.end, 0, func(keys []string) error {
			ctx, cancel := context.WithTimeout(ctx, etcdclient.PageTimeout)
			defer cancel()
			_, err := etcd.Delete(ctx, keys[0], clientv3.WithRange(etcdclient.After(keys[len(keys)-1])))
			return err
		})
		if err != nil {
			return err
		}
	}
	if s.config.Space.CheckSpace(ctx, spaceFor(summary), false) == nil {
		return nil
	}
	return s.config.Space.FreeHistory(ctx)
}

// span is the keys in [from, end).
type span struct{ from, end string }

// spansWithout covers the keys that have one of the prefixes and none of the exceptions.
func spansWithout(prefixes, exceptions []string) (spans []span) {
	for _, prefix := range prefixes {
		from := prefix
		for _, exception := range slices.Sorted(slices.Values(exceptions)) {
			if hasAnyPrefix(exception, []string{prefix}) {
				spans, from = append(spans, span{from, exception}), clientv3.GetPrefixRangeEnd(exception)
			}
		}
		spans = append(spans, span{from, clientv3.GetPrefixRangeEnd(prefix)})
	}
	return spans
}

func put(ctx context.Context, etcd clientv3.KV, entries []entry) error {
	puts := make([]clientv3.Op, len(entries))
	for i, e := range entries {
		puts[i] = clientv3.OpPut(e.key, string(e.value))
	}
	return etcdclient.WriteBatch(ctx, etcd, puts)
}
