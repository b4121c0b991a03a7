package importer_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
	"example.com/rlsd/server/admin/sheets/fileformat"
	. "example.com/rlsd/test/admintest"
	"example.com/rlsd/tiers"
)

// The clock of these tests starts on 1 March 2027. Launch is 10 a minute, and Growth 50.

type option func(*adminv1.ImportRequest)

func source(name string) option       { return func(r *adminv1.ImportRequest) { r.Source = name } }
func exact(r *adminv1.ImportRequest)  { r.Source, r.Exact = "git", true }
func prune(r *adminv1.ImportRequest)  { r.Prune = true }
func dryRun(r *adminv1.ImportRequest) { r.DryRun = true }

func importText(f *Fixture, text string, format fileformat.Format, options ...option) (*adminv1.ImportResponse, error) {
	return importFile(f, Must(fileformat.Read(strings.NewReader(text), fileformat.Options{Format: format})), options...)
}

func importFile(f *Fixture, file *fileformat.File, options ...option) (*adminv1.ImportResponse, error) {
	request := &adminv1.ImportRequest{}
	for _, set := range options {
		set(request)
	}
	return file.Import(request, func(part *adminv1.ImportRequest, _ func(int, int)) (*adminv1.ImportResponse, error) {
		return f.Import(f.Ctx, part)
	}, nil)
}

func importCSV(f *Fixture, text string) *adminv1.ImportResponse {
	return Must(importText(f, text, fileformat.CSV))
}

func importYAML(f *Fixture, text string, options ...option) *adminv1.ImportResponse {
	return Must(importText(f, text, fileformat.YAML, options...))
}

// trySheet takes rows of account, plan, per_minute, from, until, note and perhaps boost.
func trySheet(f *Fixture, rows string, options ...option) (*adminv1.ImportResponse, error) {
	text := "per_hour,per_day,account,plan,per_minute,from,until,note,boost\n"
	for row := range strings.Lines(rows) {
		if strings.Split(row, ",")[2] == "" {
			text += ",," + row
		} else {
			text += "100000,unlimited," + row
		}
	}
	return importText(f, text, fileformat.CSV, options...)
}

// sheet imports a minute after the last step, so that nothing happens at once.
func sheet(f *Fixture, rows string, options ...option) *adminv1.ImportResponse {
	f.Advance(time.Minute)
	defer f.Advance(time.Minute)
	return Must(trySheet(f, rows, options...))
}

func exported(f *Fixture, format fileformat.Format) string {
	var text strings.Builder
	writer := Must(fileformat.NewWriter(&text, format))
	Must(0, writer.Add(f.Exported()))
	Must(0, writer.Close())
	return text.String()
}

func day(date string) *timestamppb.Timestamp {
	return timestamppb.New(Must(time.Parse(time.DateOnly, date)))
}

func perMinuteAt(f *Fixture, account, date string) int64 {
	return f.Grant(account, day(date).AsTime()).Limits.Amount(quota.Requests, quota.Minute)
}

func contracts(f *Fixture, account string) []*adminv1.Contract {
	return f.Show(account).Account.Contracts
}

func noticeKinds(response *adminv1.ImportResponse) []string {
	return adminmsg.Each(response.Notices, func(n *adminv1.ImportNotice) string { return n.Account + " " + adminmsg.EnumWord(n.Notice.Kind) })
}

func TestChangedRowChangesItsTerm(t *testing.T) {
	f := Start(t)
	for _, from := range []string{"", "2027-01-01", "2027-03-01"} {
		account := "acme" + from
		sheet(f, account+",,500,"+from+",2027-12-31,signed\n")
		moved := sheet(f, account+",,500,"+from+",2027-06-30,signed\n")
		require.Equal(t, []string{account + " lowers"}, noticeKinds(moved))
		require.EqualValues(t, 500, perMinuteAt(f, account, "2027-06-30"))
		require.EqualValues(t, 10, perMinuteAt(f, account, "2027-07-01"))

		sheet(f, account+",,600,"+from+",2027-09-30,\n")
		require.EqualValues(t, 600, perMinuteAt(f, account, "2027-09-30"))
		sheet(f, account+",,600,2027-04-01,2027-09-30,\n")
		require.EqualValues(t, 10, f.PerMinute(account))
		require.Len(t, contracts(f, account), 1)
		require.Empty(t, contracts(f, account)[0].Note, "an emptied note is emptied")
	}
}

func TestUnchangedRowLeavesWhatWasDoneByHand(t *testing.T) {
	f := Start(t)
	const rows = "ended,,500,,2027-12-31,\ncancelled,,500,2028-01-01,,\nupgraded,launch,,,,\nthrottled,,500,,,\nleft,growth,,,,\n"
	sheet(f, rows)
	for _, account := range []string{"ended", "cancelled"} {
		Must(f.EndContract(f.Ctx, &adminv1.EndContractRequest{Account: account, Id: contracts(f, account)[0].Id}))
	}
	Must(f.Subscribe(f.Ctx, &adminv1.SubscribeRequest{Account: "upgraded", Product: "listings", Plan: "growth", From: day("2027-06-01")}))
	Must(f.Unsubscribe(f.Ctx, &adminv1.UnsubscribeRequest{Account: "left", Product: "listings"}))
	f.Sign("throttled", 5, nil, nil)

	revision := f.EtcdRevision()
	again := sheet(f, rows)
	require.Equal(t, [3]int32{0, 0, 5}, tally(again))
	require.Equal(t, []string{"cancelled no effect", "ended no effect", "left no effect"}, noticeKinds(again))
	require.Equal(t, revision, f.EtcdRevision())

	sheet(f, "ended,,500,,2027-12-31,a note\ncancelled,,500,2028-01-01,,a note\nthrottled,,800,,,\n")
	require.EqualValues(t, 10, f.PerMinute("ended"))
	require.Empty(t, contracts(f, "cancelled"))
	require.EqualValues(t, 5, f.PerMinute("throttled"))
	require.EqualValues(t, 800, contracts(f, "throttled")[0].Limits.PerMinute.GetNumberValue())
	require.EqualValues(t, 50, perMinuteAt(f, "upgraded", "2027-06-01"))
}

func TestRowNeverTakesATermMadeByHand(t *testing.T) {
	f := Start(t)
	f.Sign("acme", 5, day("2027-01-01"), day("2028-01-01"))
	sheet(f, "acme,,500,2027-01-01,2027-12-31,\n")
	require.Len(t, contracts(f, "acme"), 2)

	f.PutOn("globex", "listings", "growth")
	require.Equal(t, [3]int32{0, 0, 1}, tally(sheet(f, "globex,growth,,,,\n", source("git"))))
	sheet(f, "", source("git"), prune)
	require.EqualValues(t, 50, f.PerMinute("globex"))
}

func TestRowThatLosesItsLimitsEndsItsContract(t *testing.T) {
	f := Start(t)
	const full = "a,growth,500,,2027-12-31,\nb,enterprise,500,2027-01-01,2027-12-31,\nc,,500,,,\n"
	sheet(f, full)
	Must(importText(f, "account,plan\na,growth\n", fileformat.CSV))
	require.EqualValues(t, 500, f.PerMinute("a"), "a sheet of plans says nothing of contracts")
	sheet(f, full)

	sheet(f, "a,growth,,,2027-12-31,\nb,growth,,,,\nc,growth,,,,\n")
	for _, account := range []string{"a", "b", "c"} {
		require.EqualValues(t, 50, f.PerMinute(account), account)
	}
	sheet(f, full)
	for _, account := range []string{"a", "b", "c"} {
		require.EqualValues(t, 500, f.PerMinute(account), account)
	}
}

func TestRowThatLosesItsLimitsGivesItsPlanItsDates(t *testing.T) {
	f := Start(t)
	sheet(f, "same,growth,500,2027-01-01,2027-12-31,\nlower,growth,500,2027-01-01,2027-12-31,\nopen,launch,500,2027-01-01,2027-12-31,\n")
	const plans = "same,growth,,2027-01-01,2027-12-31,\nlower,launch,,2027-01-01,2027-12-31,\nopen,growth,,2027-01-01,,\n"
	sheet(f, plans)
	for account, want := range map[string][2]int64{"same": {50, 10}, "lower": {10, 10}, "open": {50, 50}} {
		require.Equal(t, want, [2]int64{f.PerMinute(account), perMinuteAt(f, account, "2028-01-01")}, account)
		require.Len(t, f.Show(account).Account.Subscriptions, 1, account)
	}
	require.Equal(t, [3]int32{0, 0, 3}, tally(sheet(f, plans)))
}

func TestNewRowMayNotOverlapWhatTheFileLeavesOut(t *testing.T) {
	f := Start(t)
	const first, overlapping = "acme,,500,2027-01-01,2027-12-31,\n", "acme,,900,2027-06-01,2027-08-31,"
	sheet(f, first)
	_, err := trySheet(f, overlapping+"\n")
	for _, part := range []string{`row 2, column 6 (from), account "acme"`, contracts(f, "acme")[0].Id, "from 2027-01-01 through 2027-12-31,", "give this row its id"} {
		require.ErrorContains(t, err, part)
	}
	sheet(f, overlapping+",yes\n")
	sheet(f, "acme,,700,2028-01-01,2028-12-31,\n")
	sheet(f, first+"acme,,20,2027-10-01,2027-10-31,\n")
	for date, want := range map[string]int64{"2027-05-01": 500, "2027-07-01": 900, "2027-10-02": 20, "2027-11-01": 500, "2028-01-01": 700} {
		require.Equal(t, want, perMinuteAt(f, "acme", date), date)
	}

	_, err = trySheet(f, "twice,,5,2030-01-01,2030-05-01,\ntwice,,6,2030-01-01,2030-05-01,\n")
	require.ErrorContains(t, err, `row 3, column 6 (from), account "twice": the contract on row 2 has the same dates`)
}

func TestExactRowsAreMatchedFirst(t *testing.T) {
	f := Start(t)
	sheet(f, "acme,,500,,2027-12-31,year\nacme,,900,,2027-03-31,month\n")
	sheet(f, "acme,,900,,2027-03-31,month\nacme,,600,,2028-12-31,year\n")
	require.Equal(t, []string{"year", "month"}, adminmsg.Each(contracts(f, "acme"), (*adminv1.Contract).GetNote))
	require.EqualValues(t, 900, f.PerMinute("acme"))
	require.EqualValues(t, 600, perMinuteAt(f, "acme", "2028-06-01"))
}

func TestRowWithAnIDEditsThatTerm(t *testing.T) {
	f := Start(t)
	const rows = "imported,growth,500,,2027-12-31,\n"
	sheet(f, rows)
	id := f.Sign("acme", 777, nil, day("2028-01-01"))
	Must(f.AddContract(f.Ctx, &adminv1.AddContractRequest{Account: "globex", Boost: true, Limits: &adminv1.Limits{PerMinute: Limits(90).PerMinute}, Until: f.In(Day)}))
	f.PutOn("initech", "social", "launch")
	export, backup := exported(f, fileformat.CSV), exported(f, fileformat.YAML)
	require.Equal(t, [3]int32{0, 0, 4}, tally(Must(importText(f, export, fileformat.CSV))))
	require.Equal(t, backup, exported(f, fileformat.YAML))

	edited := strings.NewReplacer(",777,", ",888,", ",90,", ",95,", ",launch,", ",growth,").Replace(export)
	require.Equal(t, [3]int32{0, 3, 1}, tally(Must(importText(f, edited, fileformat.CSV))))
	for account, want := range map[string]int64{"acme": 888, "globex": 95, "initech": 50} {
		require.Equal(t, want, f.PerMinute(account), account)
	}
	require.Equal(t, [3]int32{0, 0, 1}, tally(sheet(f, rows)), "the export's rows do not make the sheet's look changed")

	Must(importText(f, "account,id,per_minute\nacme,"+id+",999\n", fileformat.CSV))
	RequireSame(t, Limits(999), contracts(f, "acme")[0].Limits)
	require.EqualValues(t, 10, perMinuteAt(f, "acme", "2028-01-01"), "a column that is missing leaves its field")

	Must(f.EndContract(f.Ctx, &adminv1.EndContractRequest{Account: "imported", Id: contracts(f, "imported")[0].Id}))
	Must(importText(f, export, fileformat.CSV))
	require.EqualValues(t, 50, f.PerMinute("imported"))
}

func TestCSVExportKeepsTheOrderOfTermsThatStartTogether(t *testing.T) {
	f := Start(t)
	Must(f.Subscribe(f.Ctx, &adminv1.SubscribeRequest{Account: "acme", Product: "listings", Plan: "launch", Trial: true, From: day("2027-06-01")}))
	Must(f.Subscribe(f.Ctx, &adminv1.SubscribeRequest{Account: "acme", Product: "listings", Plan: "growth", From: day("2027-06-01")}))
	export := exported(f, fileformat.CSV)
	Must(f.DeleteAccount(f.Ctx, &adminv1.DeleteAccountRequest{Account: "acme"}))
	Must(importText(f, export, fileformat.CSV))
	require.EqualValues(t, 50, perMinuteAt(f, "acme", "2027-06-01"))
	require.Equal(t, export, exported(f, fileformat.CSV))
}

func TestSecondAndMonthLimitsPassThroughSheets(t *testing.T) {
	f := Start(t)
	const head = "account,per_minute,per_hour,per_day"
	Must(importText(f, head+",Requests per second,Monthly quota\nacme,1,2,3,4,5\n", fileformat.CSV))
	require.Contains(t, exported(f, fileformat.CSV), ",4,5\n")
	Must(importText(f, head+"\nacme,6,7,8\n", fileformat.CSV))
	require.Equal(t, quota.RequestLimits(6, 7, 8).With(Must(quota.ParseLimit("4/second")), Must(quota.ParseLimit("5/month"))), f.Grant("acme", f.Now()).Limits)
	Must(importText(f, head+",per_second,per_month\nacme,6,7,8,,\n", fileformat.CSV))
	require.Equal(t, quota.RequestLimits(6, 7, 8), f.Grant("acme", f.Now()).Limits)
	_, err := importText(f, head+"\nglobex,1,,3\n", fileformat.CSV)
	require.ErrorContains(t, err, `row 2, column 3 (per_hour), account "globex": the limit is missing`)
}

func TestPruneEndsOnlyItsSourcesTerms(t *testing.T) {
	f := Start(t)
	const kept, dropped = "kept,,100,,,\n", "a,,200,,,\nb,growth,,,,\nc,,300,2027-01-01,2027-12-31,\nd,,400,2028-01-01,,\n"
	sheet(f, kept+dropped, source("git"))
	sheet(f, "other,,500,,,\n", source("crm"))
	sheet(f, "plain,,600,,,\n")
	id := f.Sign("hand", 700, nil, nil)
	Must(importText(f, "account,id,per_minute\nhand,"+id+",701\n", fileformat.CSV, source("git")))
	limits := func() []int64 {
		return append(adminmsg.Each([]string{"a", "b", "c", "kept", "other", "plain", "hand"}, f.PerMinute), perMinuteAt(f, "d", "2028-01-01"))
	}

	require.Equal(t, [3]int32{0, 0, 1}, tally(sheet(f, kept, source("git"))))
	require.Equal(t, [3]int32{0, 4, 1}, tally(sheet(f, kept, source("git"), prune)))
	require.Equal(t, []int64{10, 10, 10, 100, 500, 600, 701, 10}, limits())
	require.EqualValues(t, 300, perMinuteAt(f, "c", "2027-02-01"), "the past is kept")
	require.Empty(t, sheet(f, kept, source("git"), prune).Differences)

	sheet(f, kept+dropped, source("git"), prune)
	require.Equal(t, []int64{200, 50, 300, 100, 500, 600, 701, 400}, limits())

	sheet(f, "c,,900,2027-02-01,2028-06-30,\n", source("git"), prune)
	require.EqualValues(t, 900, f.PerMinute("c"), "a row may overlap what is pruned")
	RequireFails(t, ErrOf(trySheet(f, kept, prune)), tiers.ErrInvalid, "source")
}

func TestPrunedRowComesBackAfterAnExportWasImported(t *testing.T) {
	f := Start(t)
	const rows = "a,,200,,,\nb,growth,,,,\nc,,300,2027-01-01,2027-12-31,\nd,growth,,2027-01-01,,\n"
	sheet(f, rows, source("git"))
	for range 2 {
		sheet(f, "", source("git"), prune)
		require.Empty(t, Must(importText(f, exported(f, fileformat.CSV), fileformat.CSV)).Differences)
		sheet(f, rows, source("git"), prune)
		require.Equal(t, []int64{200, 50, 300, 50}, adminmsg.Each([]string{"a", "b", "c", "d"}, f.PerMinute))
	}
}

func TestSimilarIDIsFlagged(t *testing.T) {
	f := Start(t)
	f.PutOn("Acme", "listings", "growth")
	review := sheet(f, "acme,growth,,,,\nGlobex,growth,,,,\nglobex,growth,,,,\nAcme,growth,,,,\nm\u00fcller,growth,,,,\nmu\u0308ller,growth,,,,\n", dryRun)
	require.ElementsMatch(t, []string{"acme similar id", "globex similar id", "mu\u0308ller similar id"}, noticeKinds(review))
	require.Contains(t, review.String(), `differs from \"Acme\" only in case`)
}

func TestImportIsHeldToItsReview(t *testing.T) {
	f := Start(t)
	const rows = "acme,,500,,,\nglobex,,600,,,\n"
	f.PutOn("globex", "listings", "growth")
	reviewed := func(review *adminv1.ImportResponse) option {
		return func(r *adminv1.ImportRequest) { r.Reviewed = review.Review }
	}
	first := sheet(f, rows, dryRun)
	Must(f.DeleteAccount(f.Ctx, &adminv1.DeleteAccountRequest{Account: "globex"}))
	RequireFails(t, ErrOf(trySheet(f, rows, reviewed(first))), tiers.ErrStale, "review it again")
	f.PutOn("acme", "listings", "growth")
	second := sheet(f, rows, dryRun, reviewed(first))
	require.Equal(t, []string{"acme"}, adminmsg.Each(second.ChangedSinceReview, (*adminv1.Difference).GetName))

	f.BeforeNextCommit(func() { f.Replica().PutOn("acme", "social", "growth") })
	RequireFails(t, ErrOf(trySheet(f, rows, reviewed(second))), tiers.ErrStale, "review it again")
	require.Empty(t, contracts(f, "acme"))

	third := sheet(f, rows, dryRun)
	f.PutOn("unrelated", "listings", "growth")
	require.Equal(t, [3]int32{1, 1, 0}, tally(sheet(f, rows, reviewed(third))))
	require.Equal(t, [3]int32{0, 0, 2}, tally(sheet(f, rows, reviewed(third))), "a resend is harmless")
}
