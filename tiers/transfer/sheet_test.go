package transfer

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

const cleanCSV = `account,product,plan,per_minute,per_hour,per_day,from,until,note
müller,listings,growth,,,,2027-01-15,,
acme,,,10,7200,unlimited,2027-03-14,2027-03-31,"a, b; c"
`

func encoded(t *testing.T, as encoding.Encoding, text string) string {
	out, err := as.NewEncoder().String(text)
	require.NoError(t, err)
	return out
}

func TestCleanCSV(t *testing.T) {
	require.JSONEq(t, `{"accounts":[
		{"id":"müller","subscriptions":[{"product":"listings","plan":"growth","from":"2027-01-15T00:00:00Z"}]},
		{"id":"acme","contracts":[{"limits":{"per_minute":10,"per_hour":7200,"per_day":"unlimited"},
			"from":"2027-03-14T00:00:00Z","until":"2027-04-01T00:00:00Z","note":"a, b; c"}]}]}`,
		written(t, mustRead(t, cleanCSV, Options{Format: CSV}).State, JSON))
}

func TestSpreadsheetsReadLikeACleanFile(t *testing.T) {
	english := "\ufeffContracts 2027,,,,,,,,\r\n,,,,,,,,\r\nAccount,Product,Plan,Per Minute,Per Hour,Per Day,From,Until,Note\r\n" +
		"müller ,listings,growth,,,,1/15/2027,,\r\n,,,,,,,,\r\nacme,,,10.00,\"7,200\",Unlimited,14-Mar-2027,3/31/2027 0:00,\"a, b; c\"\r\n\r\n"
	german := "sep=;\r\nVerträge \"2027\"\r\nACCOUNT;PRODUCT;PLAN;PER_MINUTE;PER_HOUR;PER_DAY;FROM;UNTIL;NOTE;\r\n" +
		"müller;listings;growth;;;;15.01.2027;;;\r\nacme;;;10,00;7.200;unlimited;14. März 2027;31.03.2027;\"a, b; c\";\r\n"
	chinese := "合同\naccount,product,plan,per_minute,per_hour,per_day,from,until,note\n" +
		"müller,listings,growth,,,,2027/1/15\nacme,,,１０,\"7,200\",unlimited,2027/3/14,2027年3月31日,\"a, b; c\"\n"
	tabs := "note\tuntil\tfrom\tper_day\tper_hour\tper_minute\tplan\tproduct\taccount\n" +
		"\t\t2027-01-15\t\t\t\tgrowth\tlistings\tmüller\na, b; c\t2027-03-31\t2027-03-14\tunlimited\t7\u202f200\t10\t\t\tacme\n"
	want := written(t, mustRead(t, cleanCSV, Options{Format: CSV}).State, JSON)

	for name, test := range map[string]struct{ text, encoding string }{
		"English":         {text: english},
		"German":          {text: german},
		"German, ANSI":    {encoded(t, charmap.Windows1252, german), "windows-1252"},
		"Chinese":         {text: chinese},
		"Chinese, GBK":    {encoded(t, simplifiedchinese.GBK, chinese), "gbk"},
		"Unicode text":    {text: encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), tabs)},
		"Macintosh":       {text: strings.ReplaceAll(cleanCSV, "\n", "\r")},
		"mark over flag":  {"\ufeff" + cleanCSV, "gbk"},
		"repeated header": {text: cleanCSV + strings.SplitAfter(cleanCSV, "\n")[0]},
	} {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, want, written(t, mustRead(t, test.text, Options{Format: CSV, Encoding: test.encoding}).State, JSON))
		})
	}
}

func TestBadCSVNamesPlaceAndCause(t *testing.T) {
	const head = "account,plan,per_minute,per_hour,per_day,until\n"
	for text, want := range map[string]string{
		"":                                       "the file is empty",
		"acme,growth\n":                          "line 1: no header row",
		"plan,until\ngrowth,\n":                  "line 1: the header has no account column",
		"account,plan,end date\n":                `line 1, column 3: unknown column "end date"`,
		"account,plan,Plan\n":                    "line 1, column 3 (plan): column 2 has this name too",
		head + "m\xfcller,growth\n":              "line 2: the file is not UTF-8 text",
		head + "a,growth,,,,03/04/2027\n":        `line 2, column 6 (until): "03/04/2027" is ambiguous; write 2027-03-04 or 2027-04-03`,
		head + "a,,1,7,200,9000,2027-01-01\n":    `line 2, column 7: "2027-01-01" is under no heading`,
		head + "a,,1,,3\n":                       "line 2, column 4 (per_hour): the limit is missing",
		head + ",growth\n":                       "line 2, column 1 (account): the account is missing",
		head + "Exported by the CRM\n":           "line 2, column 2 (plan): the row has neither a plan nor limits",
		head + "Summe,,1,2,3\n":                  "line 2, column 1 (account): this looks like a row of totals",
		head + "1.23457E+11,growth\n":            "line 2, column 1 (account): \"1.23457E+11\" is a number that the spreadsheet rounded",
		head + "a,\"growth\nb,launch\n":          "line 2, column 2: a quote is out of place",
		"a,growth\n" + head:                      "line 1: this row reads as data but is above the header",
		"Title\n\n" + head + "\"a\nb\",x\nc,,-1": "line 6, column 3 (per_minute): the limit -1 is negative",
	} {
		require.Contains(t, problemsIn(t, text, Options{Format: CSV}), want, text)
	}
}

func TestEveryBadRowIsReportedAndGoodOnesKept(t *testing.T) {
	file, err := Read(strings.NewReader("account,per_minute,per_hour,per_day\na,x,2,y\nb,1,2,3\nc\"d,1,2,3\ne,1,2.5,3\n"), Options{Format: CSV})
	require.NoError(t, err)
	var places []Position
	for _, problem := range file.Problems {
		places = append(places, problem.Position)
	}
	require.Equal(t, []Position{{2, 2}, {2, 4}, {4, 1}, {5, 3}}, places)
	require.Len(t, file.State.GetAccounts(), 1)
}

func TestSkippedColumn(t *testing.T) {
	file := mustRead(t, "Sales Rep,account,plan\nnorth,acme,growth\n", Options{Format: CSV, Columns: []Mapping{{Heading: "sales rep"}}})
	require.JSONEq(t, `{"accounts":[{"id":"acme","subscriptions":[{"plan":"growth"}]}]}`, written(t, file.State, JSON))
}

func TestExportedTextIsNoFormulaAndReadsBack(t *testing.T) {
	pieces := []string{"=", "+", "-", "@", "＝", "'", `"`, " ", "\u00a0", "\t", "\n", "\r", "\r\n", "\ufeff", ";", ",", "a", "ü", "1.5E+10", "Total", "sep="}
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 6), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		state := &adminv1.State{Accounts: []*adminv1.Account{{
			Id:            text.Draw(t, "id"),
			Subscriptions: []*adminv1.Subscription{{Plan: "growth", Note: text.Draw(t, "note"), Trial: rapid.Ptr(rapid.Just(true), true).Draw(t, "trial")}},
		}}}
		exported := written(t, state, CSV)
		require.Equal(t, written(t, state, JSON), written(t, mustRead(t, exported, Options{Format: CSV}).State, JSON))

		// A spreadsheet in another locale splits the same file at other places.
		for _, delimiter := range ",;\t" {
			reader := csv.NewReader(strings.NewReader(exported))
			reader.Comma, reader.LazyQuotes, reader.FieldsPerRecord = delimiter, true, -1
			rows, err := reader.ReadAll()
			require.NoError(t, err)
			for _, cells := range rows {
				for _, cell := range cells {
					require.NotRegexp(t, `^\s*[=+@＝-]`, cell)
				}
			}
		}
	})
}
