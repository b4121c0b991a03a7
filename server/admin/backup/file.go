package backup

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	storagev1 "example.com/rlsd/gen/rlsd/storage/v1"
	"example.com/rlsd/internal/etcd/etcdclient"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/etcd/record"
)

const (
	// A batch is restored in one transaction.
	batchBytes, batchRecords = etcdclient.BatchBytes, etcdclient.BatchWrites
	// maxPartBytes has room for the largest value that etcd takes by default.
	maxPartBytes = 2 << 20
)

// count adds a record to a summary.
func count(summary *storagev1.BackupSummary, key string, value []byte) {
	summary.Records++
	summary.Bytes += int64(len(key) + len(value))
	if strings.HasPrefix(key, layout.Accounts) {
		summary.Accounts++
	}
}

// writer makes a backup's file. gzip's checksum and length are what reveal damage.
type writer struct {
	zipped    *gzip.Writer
	summary   *storagev1.BackupSummary
	batch     *storagev1.Batch
	batchSize int
}

func newWriter(out io.Writer, summary *storagev1.BackupSummary) (*writer, error) {
	zipped, err := gzip.NewWriterLevel(out, gzip.BestSpeed)
	if err != nil {
		return nil, err
	}
	w := &writer{zipped: zipped, summary: summary, batch: &storagev1.Batch{}}
	return w, w.write(&storagev1.BackupPart{Part: &storagev1.BackupPart_Beginning{Beginning: summary}})
}

func (w *writer) add(key string, value []byte) error {
	size := len(key) + len(value)
	if len(w.batch.Keys) == batchRecords || w.batchSize+size > batchBytes {
		if err := w.writeBatch(); err != nil {
			return err
		}
	}
	w.batch.Keys, w.batch.Values = append(w.batch.Keys, []byte(key[len(layout.Root):])), append(w.batch.Values, value)
	w.batchSize += size
	count(w.summary, key, value)
	return nil
}

func (w *writer) writeBatch() error {
	batch := w.batch
	w.batch, w.batchSize = &storagev1.Batch{}, 0
	return w.write(&storagev1.BackupPart{Part: &storagev1.BackupPart_Batch{Batch: batch}})
}

func (w *writer) finish() error {
	return errors.Join(w.writeBatch(), w.write(&storagev1.BackupPart{Part: &storagev1.BackupPart_End{End: w.summary}}), w.zipped.Close())
}

func (w *writer) write(part *storagev1.BackupPart) error {
	_, err := protodelim.MarshalTo(w.zipped, part)
	return err
}

// entry is one of etcd's keys and its value.
type entry struct {
	key   string
	value []byte
}

// reader reads a backup's file.
type reader struct {
	parts *bufio.Reader
	// summary describes what has been read so far.
	summary *storagev1.BackupSummary
	local   []string
}

func newReader(in io.Reader) (*reader, error) {
	zipped, err := gzip.NewReader(in)
	if errors.Is(err, gzip.ErrHeader) {
		return nil, fmt.Errorf("%w: 'rlsd backup' did not write it; an export goes to 'rlsd import'", ErrBadFile)
	} else if err != nil {
		return nil, badFile(err)
	}
	r := &reader{parts: bufio.NewReader(zipped), local: layout.Local()}
	first, err := r.next()
	r.summary = first.GetBeginning()
	switch {
	case err != nil:
		return nil, badFile(err)
	case r.summary == nil:
		return nil, badFile(errors.New("it has no beginning"))
	case r.summary.GetFormat() > record.Version:
		return nil, fmt.Errorf("%w: the backup has format %d and this release reads up to %d; upgrade rlsd", ErrRefused, r.summary.GetFormat(), record.Version)
	}
	return r, nil
}

func (r *reader) next() (*storagev1.BackupPart, error) {
	part := &storagev1.BackupPart{}
	return part, protodelim.UnmarshalOptions{MaxSize: maxPartBytes}.UnmarshalFrom(r.parts, part)
}

// eachBatch visits the rest of the file. It succeeds only if the file was whole.
func (r *reader) eachBatch(visit func([]entry) error) error {
	for {
		part, err := r.next()
		if err != nil {
			return badFile(err)
		} else if part.GetBatch() == nil {
			return r.checkEnd(part.GetEnd())
		}
		entries, err := r.entriesOf(part.GetBatch())
		if err != nil {
			return badFile(err)
		}
		if err := visit(entries); err != nil {
			return err
		}
	}
}

func (r *reader) entriesOf(batch *storagev1.Batch) ([]entry, error) {
	if len(batch.GetKeys()) != len(batch.GetValues()) || len(batch.GetKeys()) > batchRecords {
		return nil, errors.New("a batch has the wrong size")
	}
	entries := make([]entry, len(batch.GetKeys()))
	for i, name := range batch.GetKeys() {
		e := entry{layout.Root + string(name), batch.GetValues()[i]}
		if hasAnyPrefix(e.key, r.local) {
			return nil, fmt.Errorf("no backup holds the key %.100q", e.key)
		}
		count(r.summary, e.key, e.value)
		entries[i] = e
	}
	return entries, nil
}

func (r *reader) checkEnd(end *storagev1.BackupSummary) error {
	// gzip compares its checksum only when it is read to its end.
	if _, err := r.parts.ReadByte(); err == nil {
		return badFile(errors.New("something follows its end"))
	} else if !errors.Is(err, io.EOF) {
		return badFile(err)
	}
	if !proto.Equal(end, r.summary) {
		return badFile(errors.New("its end does not match its contents"))
	}
	return nil
}

func badFile(cause error) error {
	if errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: it is cut short", ErrBadFile)
	}
	return fmt.Errorf("%w: it is damaged (%v)", ErrBadFile, cause) //nolint:errorlint // The cause's own kind must not decide the status.
}
