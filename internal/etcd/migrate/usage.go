package migrate

import (
	"bytes"
	"compress/flate"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	historyv1 "example.com/rlsd/gen/rlsd/history/v1"
	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/internal/quota"
)

// The journal, the snapshots and the closed days of formats 1 and 2 read as they are:
// as requests, on UTC's calendar. These steps add what those formats did not have.

const (
	// largeRecords is how many journal records or chunks one read asks for.
	largeRecords = 32
	// yearChunkAccounts keeps a chunk of the longest ids under 1 MiB.
	yearChunkAccounts = 3000
	// otherIDs is the row of history that sums a day's smallest unregistered ids.
	otherIDs = "#sha256:0000000000000000000000000000000000000000000000000000000000000000"
)

func readSnapshot(ctx context.Context, d *data) (snapshot *journalv1.Snapshot, err error) {
	err = each(ctx, d, layout.Snapshot, 1, func(_ string, stored *journalv1.Snapshot) error {
		snapshot = stored
		return nil
	})
	return snapshot, err
}

// timeClosedDays turns the last closed day into the second at which it ended, since days now end at many times.
func timeClosedDays(ctx context.Context, d *data) error {
	snapshot, err := readSnapshot(ctx, d)
	if err != nil || snapshot.GetClosedThrough() == 0 {
		return err
	}
	snapshot.ClosedUntil, snapshot.ClosedThrough = (snapshot.ClosedThrough+1)*quota.DaySeconds, 0
	return d.put(ctx, layout.Snapshot, snapshot)
}

// beginTerms notes that nobody knows what the months that have ended so far included.
func beginTerms(ctx context.Context, d *data) error {
	// The restore of a partial backup leaves etcd's history in place, and that may have terms.
	stored, err := d.etcd.Get(ctx, layout.TermsRecorded)
	if err != nil || stored.Count > 0 {
		return err
	}
	return d.put(ctx, layout.TermsRecorded, &historyv1.Bound{Second: d.now.Unix()})
}

// countTheYear raises each account's count for the year to what history holds.
//
// An older delta changes every window, so the year would by itself start with about the
// month's usage. The rest goes into further chunks of the snapshot. They change the year
// alone, and have fixed keys, so writing them again changes nothing.
func countTheYear(ctx context.Context, d *data) error {
	snapshot, err := readSnapshot(ctx, d)
	if err != nil {
		return err
	}
	year, missing := quota.Year.Period(d.now.Unix()), map[string]int64{}
	err = each(ctx, d, layout.HistoryDays, smallRecords, func(name string, part *historyv1.Part) error {
		date, _, _ := strings.Cut(name, "/")
		midnight, dateErr := time.Parse(time.DateOnly, date)
		// A snapshot that came from a backup may itself hold the days that were closed later.
		counts := dateErr == nil && part.Chunks != "" && year.Contains(midnight.Unix()) && midnight.Unix() < snapshot.GetClosedUntil()
		if !counts {
			return nil
		}
		return each(ctx, d, layout.HistoryChunks+part.Chunks, largeRecords, func(_ string, chunk *historyv1.Chunk) error {
			addAdmitted(missing, chunk)
			return nil
		})
	})
	if err != nil {
		return err
	}
	chunks := layout.SnapshotChunks + snapshot.GetGeneration() + "/"
	for _, prefix := range []string{chunks, layout.Journal} {
		err := each(ctx, d, prefix, largeRecords, func(_ string, deltas *journalv1.Deltas) error {
			addOpenDays(missing, deltas, year)
			return nil
		})
		if err != nil {
			return err
		}
	}

	// History can hold less than the counter, if it has summed an unregistered id with others.
	maps.DeleteFunc(missing, func(account string, amount int64) bool { return amount <= 0 || account == otherIDs })
	number := 0
	for accounts := range slices.Chunk(slices.Sorted(maps.Keys(missing)), yearChunkAccounts) {
		var chunk journalv1.Deltas
		for _, account := range accounts {
			chunk.Keys, chunk.KeyLengths = append(chunk.Keys, account...), append(chunk.KeyLengths, uint32(len(account)))
			chunk.Amounts = append(chunk.Amounts, missing[account])
		}
		chunk.SecondSteps = append([]int64{year.Start}, make([]int64, len(accounts)-1)...)
		chunk.Effects = bytes.Repeat([]byte{byte(counters.CounterOnly)}, len(accounts))
		chunk.Windows = bytes.Repeat([]byte{byte(counters.WindowsOf(quota.Year))}, len(accounts))
		number++
		if err := d.put(ctx, fmt.Sprintf("%syear-%08d", chunks, number), &chunk); err != nil {
			return err
		}
	}
	return nil
}

// addOpenDays adds what a record of an older format gives history and not the accounts'
// counters, and takes away what it gives only the counters.
func addOpenDays(sums map[string]int64, d *journalv1.Deltas, year quota.Period) {
	n := len(d.KeyLengths)
	// A record with no effects gives both the same, and one with windows is countTheYear's own.
	if len(d.Effects) != n || len(d.SecondSteps) != n || len(d.Amounts) != n || len(d.Windows) > 0 {
		return
	}
	var key []byte
	var second int64
	keys := d.Keys
	for i, length := range d.KeyLengths {
		if int(length) > len(keys) {
			return
		}
		if length > 0 {
			key, keys = keys[:length], keys[length:]
		}
		second += d.SecondSteps[i]
		// The keys of rules' counters are never valid UTF-8.
		if len(key) == 0 || !utf8.Valid(key) || !year.Contains(second) {
			continue
		}
		if effect := counters.Effect(d.Effects[i]); effect == counters.HistoryOnly {
			sums[string(key)] += d.Amounts[i]
		} else if effect == counters.CounterOnly {
			sums[string(key)] -= d.Amounts[i]
		}
	}
}

// addAdmitted adds the requests that a chunk of a closed day has as admitted. It stops
// at any damage, which a report on that day will name.
func addAdmitted(sums map[string]int64, chunk *historyv1.Chunk) {
	inflate := func(packed []byte) *bytes.Buffer {
		plain, _ := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(packed)), 16<<20))
		return bytes.NewBuffer(plain)
	}
	lengths, suffixes, admitted, meters := inflate(chunk.Lengths), inflate(chunk.Suffixes), inflate(chunk.Admitted), inflate(chunk.MeterNumbers)
	var account []byte
	for lengths.Len() > 0 {
		shared, _ := binary.ReadUvarint(lengths)
		added, _ := binary.ReadUvarint(lengths)
		amount, err := binary.ReadVarint(admitted)
		if err != nil || shared > uint64(len(account)) || added > uint64(suffixes.Len()) {
			return
		}
		account = append(account[:shared], suffixes.Next(int(added))...)
		// Other meters are there only if a partial backup of an older format is being restored.
		if meter, _ := binary.ReadVarint(meters); meter == 0 {
			sums[string(account)] += amount
		}
	}
}
