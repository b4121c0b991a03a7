package backup

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	storagev1 "example.com/rlsd/gen/rlsd/storage/v1"
	"example.com/rlsd/internal/etcd/mirror"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/test/etcdtest"
)

func fileOf(t require.TestingT, format int32, entries []entry) []byte {
	var file bytes.Buffer
	w, err := newWriter(&file, &storagev1.BackupSummary{Format: format})
	require.NoError(t, err)
	for _, e := range entries {
		require.NoError(t, w.add(e.key, e.value))
	}
	require.NoError(t, w.finish())
	return file.Bytes()
}

func eachBatchOf(file []byte, visit func([]entry) error) error {
	r, err := newReader(bytes.NewReader(file))
	if err != nil {
		return err
	}
	return r.eachBatch(visit)
}

func entriesIn(file []byte) (all []entry, err error) {
	err = eachBatchOf(file, func(batch []entry) error {
		all = append(all, batch...)
		return nil
	})
	return all, err
}

func TestAFileThatIsCutOrChangedIsRefusedOrReadsTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		entries := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) entry {
			return entry{"/rlsd/kind/" + rapid.String().Draw(t, "name"), rapid.SliceOfN(rapid.Byte(), 1, 100).Draw(t, "value")}
		}), 1, 20).Draw(t, "entries")
		file := fileOf(t, record.Version, entries)
		read, err := entriesIn(file)
		require.NoError(t, err)
		require.Equal(t, entries, read)

		at := rapid.IntRange(0, len(file)-1).Draw(t, "at")
		_, err = entriesIn(file[:at])
		require.ErrorIs(t, err, ErrBadFile)
		// A few of gzip's bits, such as its time stamp, carry nothing of the backup.
		file[at] ^= 1 << rapid.IntRange(0, 7).Draw(t, "bit")
		read, err = entriesIn(file)
		if err == nil {
			require.Equal(t, entries, read)
		}
	})
}

func TestANewerFormatAndAReplicasOwnKeysAreRefused(t *testing.T) {
	_, err := entriesIn(fileOf(t, record.Version+1, nil))
	require.ErrorContains(t, err, "upgrade rlsd")
	_, err = entriesIn(fileOf(t, record.Version, []entry{{"/rlsd/format", nil}}))
	require.ErrorIs(t, err, ErrBadFile)
}

func TestRecordsOfEverySizeGoIntoEtcdAndComeOutAgain(t *testing.T) {
	var entries []entry
	for kind, shape := range []struct{ count, size int }{{2*batchRecords + 1, 1}, {3, 1 << 20}, {40, 50 << 10}, {1, 1}} {
		for i := range shape.count {
			entries = append(entries, entry{fmt.Sprintf("/rlsd/kind-%d/part/%05d", kind, i), bytes.Repeat([]byte{byte(i)}, shape.size)})
		}
	}
	etcd := etcdtest.Start(t)
	require.NoError(t, eachBatchOf(fileOf(t, record.Version, entries), func(batch []entry) error { return put(t.Context(), etcd, batch) }))

	listing, unpin, err := mirror.Pin(t.Context(), etcd)
	require.NoError(t, err)
	defer unpin()
	var listed []entry
	require.NoError(t, visitEtcd(t.Context(), listing, func(key string, value []byte) error {
		listed = append(listed, entry{key, value})
		return nil
	}))
	require.Equal(t, entries, listed)
}
