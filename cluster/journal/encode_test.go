package journal

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/internal/quota"
)

const someSecond = 1_900_000_000

func decodeAll(t require.TestingT, records [][]byte) (deltas []counters.Delta) {
	for _, value := range records {
		decoded, err := new(decoder).decode(value, someSecond)
		require.NoError(t, err)
		deltas = append(deltas, decoded...)
	}
	return deltas
}

func TestDeltasSurviveEncoding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		deltas := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) counters.Delta {
			key := rapid.OneOf(
				rapid.SampledFrom([]string{"a", "ab", counters.MarksKey, counters.MeterKey("a", "", "tokens"), string(counters.AppendRuleKey(nil, counters.RuleID{}, quota.Day, "a", "b"))}),
				rapid.StringN(1, -1, counters.MaxAccountBytes),
			).Draw(t, "key")
			delta := counters.Delta{
				Key:     key,
				Second:  rapid.Int64Range(0, someSecond+counters.MaxClockLead).Draw(t, "second"),
				Amount:  rapid.Int64().Filter(func(n int64) bool { return n != 0 }).Draw(t, "amount"),
				Effect:  counters.Effect(rapid.IntRange(0, int(counters.Effects)-1).Draw(t, "effect")),
				Windows: counters.WindowSet(rapid.IntRange(0, 63).Draw(t, "windows")),
			}
			delta.Periods = quota.NewCalendar(quota.Era{Day: rapid.IntRange(1, 3).Draw(t, "billing day")}).Periods(delta.Second)
			if key == counters.MarksKey {
				delta.Effect, delta.Amount = counters.Marked, delta.Amount%2
				delta.Once = counters.Once{ID: rapid.Uint64().Draw(t, "id"), Until: rapid.Int64Range(0, 2*someSecond).Draw(t, "until")}
			}
			return delta
		}).Filter(func(d counters.Delta) bool { return d.Valid() }), 1, -1).Draw(t, "deltas")
		var e encoder
		e.add(deltas)
		require.Equal(t, deltas, decodeAll(t, e.finish()))
	})
}

func TestEveryRecordIsUnderOneMiB(t *testing.T) {
	for _, idBytes := range []int{1, 16, counters.MaxAccountBytes} {
		deltas := make([]counters.Delta, 3<<20/(idBytes+maxNumberBytes))
		for i := range deltas {
			deltas[i] = counters.Delta{Key: strings.Repeat("ab"[i%2:][:1], idBytes), Second: int64(i%2) * someSecond, Amount: -1 << 54, Effect: counters.CounterOnly}
		}
		var e encoder
		e.add(deltas)
		records := e.finish()
		require.Greater(t, len(records), 2)
		for _, value := range records {
			require.Less(t, len(value), 1<<20)
		}
		require.Equal(t, deltas, decodeAll(t, records))
	}
}

func TestAMarkIsInTheSameRecordAsItsEffect(t *testing.T) {
	var e encoder
	for id := range uint64(50_000) {
		e.add([]counters.Delta{
			{Key: "acme", Second: someSecond, Amount: -1, Joined: true},
			{Key: counters.MarksKey, Second: someSecond, Effect: counters.Marked, Once: counters.Once{ID: id}},
		})
	}
	records := e.finish()
	require.Greater(t, len(records), 2)
	for i := range records {
		require.Equal(t, "acme", decodeAll(t, records[i:i+1])[0].Key)
	}
}

func TestADeltaFromTheFarFutureCountsAsOfNow(t *testing.T) {
	var e encoder
	e.add([]counters.Delta{{Key: "acme", Second: someSecond + 86400, Amount: 1}})
	require.Equal(t, []counters.Delta{{Key: "acme", Second: someSecond, Amount: 1}}, decodeAll(t, e.finish()))
}

// FuzzDecodeDeltas covers journal records and snapshot chunks, which share a format.
func FuzzDecodeDeltas(f *testing.F) {
	for _, seed := range []*journalv1.Deltas{
		{Keys: []byte("acme"), KeyLengths: []uint32{4, 0}, SecondSteps: []int64{someSecond, -70}, Amounts: []int64{3, -1}},
		{Keys: []byte("a"), KeyLengths: []uint32{1, 0}, SecondSteps: []int64{math.MinInt64, -1}, Amounts: []int64{math.MinInt64, math.MaxInt64}},
		{Keys: []byte("a"), KeyLengths: []uint32{0, 1}, SecondSteps: []int64{1, 1}, Amounts: []int64{1, 1}},
		{Keys: []byte("a"), KeyLengths: []uint32{math.MaxUint32, 2}, SecondSteps: []int64{1, 1}, Amounts: []int64{1, 1}},
		{Keys: []byte("a"), KeyLengths: []uint32{1}},
	} {
		value, err := record.Encode(seed)
		require.NoError(f, err)
		f.Add(value[:len(value)-4])
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		// Sealing gets the fuzzer past the checksum.
		for _, value := range [][]byte{body, record.Seal(body[:len(body):len(body)])} {
			table, accounts := counters.NewTable(counters.Config{}), map[string]bool{}
			deltas, err := new(decoder).decode(value, someSecond)
			for _, delta := range deltas {
				require.True(t, delta.Valid())
				if delta.Key != counters.MarksKey {
					accounts[delta.Key] = true
				}
			}
			table.Add(someSecond, deltas...)
			if err != nil {
				require.Empty(t, accounts, "part of a damaged record was applied")
				continue
			}

			// Whatever it held, the table can decide and be folded.
			for account := range accounts {
				r := request(account, counters.Charge, 1)
				decision := table.Decide(&r, someSecond)
				require.Equal(t, decision.Allowed, decision.Wait == 0)
				require.GreaterOrEqual(t, decision.Wait, int64(0))
			}
			var e encoder
			table.Export(someSecond, e.add)
			decodeAll(t, e.finish())
		}
	})
}

func TestUnknownKeysAndEffectsArePassedOver(t *testing.T) {
	value, err := record.Encode(&journalv1.Deltas{
		Keys: []byte("\xffacme"), KeyLengths: []uint32{1, 4, 0}, SecondSteps: []int64{someSecond, 0, 0}, Amounts: []int64{1, 2, 3}, Effects: []byte{0, 0, 99},
	})
	require.NoError(t, err)
	require.Equal(t, []counters.Delta{{Key: "acme", Second: someSecond, Amount: 2}}, decodeAll(t, [][]byte{value}))
}
