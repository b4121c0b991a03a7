package denials

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"example.com/rlsd/internal/quota"
)

const start = 2_000_000_000

func byRule(account, counter string) *Denial {
	return &Denial{Account: account, Counter: counter, Rule: [8]byte{1}, Limit: quota.Limit{Window: quota.Minute, Amount: 5}, Cost: 1}
}

func byPlan(account string, window quota.Window) *Denial {
	return &Denial{Account: account, Counter: account, Limit: quota.Limit{Meter: quota.Requests, Window: window, Amount: 10}, Cost: 1}
}

func TestThreeLogsAddUpToAListOfEveryDenial(t *testing.T) {
	kinds := []*Denial{
		byPlan("a", quota.Minute), byPlan("a", quota.Day), byPlan("b", quota.Day), {Account: "a"},
		byRule("a", "one"), byRule("a", "two"), byRule("b", "two"), byRule("", "three"),
	}
	rapid.Check(t, func(t *rapid.T) {
		logs, now := []*Log{NewLog(), NewLog(), NewLog()}, int64(start)
		var all []Record
		for range rapid.IntRange(0, 60).Draw(t, "denials") {
			now += rapid.SampledFrom([]int64{0, 1, 59, 60, 400, 900}).Draw(t, "pause")
			d := rapid.SampledFrom(kinds).Draw(t, "denial")
			logs[rapid.IntRange(0, 2).Draw(t, "replica")].Note(d, now)
			all = append(all, Record{*d, 1, now})
		}
		now += rapid.Int64Range(0, 1000).Draw(t, "wait")

		for _, q := range []Query{{}, {Account: "a"}, {Rule: [8]byte{1}}, {Rule: [8]byte{2}}} {
			causeOf, want, got := (*Denial).causeForAccount, map[cause]int64{}, map[cause]int64{}
			if q.isForRule() {
				causeOf = (*Denial).causeForRule
			}
			for _, r := range all {
				chosen := q.isForRule() && r.Rule == q.Rule || !q.isForRule() && r.Account != "" && (q.Account == "" || q.Account == r.Account)
				if chosen && now/60-r.Last/60 < Minutes {
					want[causeOf(&r.Denial)]++
				}
			}
			for _, r := range q.Merge(logs[0].Records(q, now), logs[1].Records(q, now), logs[2].Records(q, now)) {
				got[causeOf(&r.Denial)] = r.Count
			}
			require.Equal(t, want, got, "%+v", q)
		}
	})
}

func TestAFloodHidesNeitherAnAccountNorAFrequentCaller(t *testing.T) {
	log := NewLog()
	log.Note(byPlan("acme", quota.Day), start)
	for range 3 {
		log.Note(byRule("", "often"), start)
	}
	for i := range 200_000 {
		log.Note(byRule("busy", fmt.Sprint(i)), start)
	}
	for i := range log.callers {
		require.LessOrEqual(t, len(log.callers[i].entries), causesPerShard)
	}
	callers := log.Records(Query{Rule: [8]byte{1}}, start)
	require.Len(t, callers, MaxRecords)
	require.Equal(t, Record{*byRule("", "often"), 3, start}, callers[0])
	require.Equal(t, []Record{{*byRule("busy", "199999"), 200_000, start}, {*byPlan("acme", quota.Day), 1, start}}, log.Records(Query{}, start))
}

func TestAClockThatWasWrongLeavesNothingBehind(t *testing.T) {
	log := NewLog()
	log.Note(byPlan("acme", quota.Day), start+quota.DaySeconds)
	require.Empty(t, log.Records(Query{}, start))
	log.Note(byPlan("acme", quota.Day), start)
	require.Equal(t, []Record{{*byPlan("acme", quota.Day), 1, start}}, log.Records(Query{}, start))
}

func TestARepeatedDenialAllocatesNothing(t *testing.T) {
	log, d := NewLog(), byRule("acme", "counter")
	require.Zero(t, testing.AllocsPerRun(100, func() { log.Note(d, start) }))
}

func BenchmarkNote(b *testing.B) {
	log, d := NewLog(), byPlan("acme", quota.Day)
	for b.Loop() {
		log.Note(d, start)
	}
}
