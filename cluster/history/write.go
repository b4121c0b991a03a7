package history

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"

	historyv1 "example.com/rlsd/gen/rlsd/history/v1"
	"example.com/rlsd/internal/quota"
)

// batchBytes and batchOps keep a transaction small, so that it does not hold up the journal.
const (
	batchBytes = 256 << 10
	batchOps   = 64
)

// writer puts keys in etcd, in order, many to a transaction.
type writer struct {
	put   func(ctx context.Context, ops ...clientv3.Op) error
	codec codec
	batch []clientv3.Op
	bytes int
}

func (w *writer) write(ctx context.Context, key string, value []byte) error {
	w.batch, w.bytes = append(w.batch, clientv3.OpPut(key, string(value))), w.bytes+len(key)+len(value)
	if len(w.batch) < batchOps && w.bytes < batchBytes {
		return nil
	}
	return w.flush(ctx)
}

func (w *writer) flush(ctx context.Context) error {
	if len(w.batch) == 0 {
		return nil
	}
	batch := w.batch
	w.batch, w.bytes = nil, 0
	return w.put(ctx, batch...)
}

// partWriter cuts rows that come in the order of their accounts into the chunks of one part.
type partWriter struct {
	*writer
	day Day
	// root is the prefix of all chunks of this kind, which stored.Chunks follows.
	root   string
	stored *historyv1.Part
	months quota.Period
	rows   []Row
}

func (p *partWriter) add(ctx context.Context, row Row) error {
	if len(p.rows) >= chunkRows && p.rows[len(p.rows)-1].Account != row.Account {
		if err := p.endChunk(ctx); err != nil {
			return err
		}
	}
	p.rows, p.months = append(p.rows, row), hull(p.months, row.month)
	return nil
}

// endChunk hands the waiting rows to the writer, and brings p.stored up to date.
func (p *partWriter) endChunk(ctx context.Context) error {
	p.stored.Months = storedPeriod(p.months)
	if len(p.rows) == 0 {
		return nil
	}
	value, err := p.codec.encode(p.day, p.rows)
	if err != nil {
		return err
	}
	// A chunk's key ends in its last account, so that one short range read finds the
	// chunk of any account. A chunk counts only once a part names it.
	key := p.root + p.stored.Chunks + p.rows[len(p.rows)-1].Account
	p.stored.Bytes += int64(len(key) + len(value))
	p.rows = p.rows[:0]
	return p.write(ctx, key, value)
}
