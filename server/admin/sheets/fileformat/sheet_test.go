package fileformat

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

func TestWhatProgramsWriteReadsLikeACleanFile(t *testing.T) {
	want := written(t, mustRead(t, "account,per_minute,per_hour,per_day,from,until,note\n"+
		`0042,20,1200,1000000,,2029-12-31,"a 5"" disk"`+"\n", Options{Format: CSV}).State, JSON)
	for name, text := range map[string]string{
		"usual headings": "Customer ID,Requests / min,Hourly limit,Max requests per day,Contract Start Date,Expires on,Comments\n" + `0042,20,1200,1000000,,2029-12-31,a 5" disk`,
		"camel case":     "accountId,rpm,perHour,dailyQuota,validFrom,validTo,notes\n" + `0042,20,1200,1000000,,31-Dec-29,a 5" disk`,
		"pandas":         ",account,plan,per_minute,per_hour,per_day,from,until,note\n" + `0,0042,NaN,20.0,1200.0,1e+06,NaT,2029-12-31 00:00:00,"a 5"" disk"`,
		"R":              `"","account","plan","per_minute","per_hour","per_day","from","until","note"` + "\n" + `"1","0042",NA,20,1200,1e+06,NA,2029-12-31,"a 5"" disk"`,
		"Excel":          "account,per_minute,per_hour,per_day,until,note\r\n" + `"=""0042""",20," 1,200 ",1E+06,47483,"a 5"" disk"`,
		"a CRM": "Account Name,Account ID,Owner,Created Date,Monthly fee,Employees,Per Minute,Per Hour,Per Day,End Date,Notes\n" +
			`Hooli,0042,West,1/15/2020,900,250,20,1200,1000000,12/31/29,"a 5"" disk"`,
	} {
		require.Equal(t, want, written(t, mustRead(t, text, Options{Format: CSV}).State, JSON), name)
	}
}

func TestUnknownColumnsAreListedUnlessTheyLookMissed(t *testing.T) {
	file := mustRead(t, "account,Region,plan,Seats,Signed,from,until\nacme,north,growth,25,2027-01-01,,\n", Options{Format: CSV})
	require.Equal(t, []string{`These columns were not read: "Region", "Seats", "Signed".`}, file.Remarks)

	const limits = "account,per_minute,per_hour,per_day,"
	for text, want := range map[string]string{
		limits + "untl\na,1,2,3,47483":              "a date",
		limits + "unitl\na,1,2,3,2029-12-31":        "a date",
		limits + "from,Renewal\na,1,2,3,,1/2/2029":  "a date",
		limits + "until,Go-live\na,1,2,3,,1/2/2029": "a date",
		limits + "Calls each month\na,1,2,3,9000":   "a limit",
		limits + "per_mnth\na,1,2,3,9000":           "a limit",
		limits + "Weekly limit\na,1,2,3,9000":       "a limit",
		"account,plan,Rate limit\na,growth,500":     "a limit",
	} {
		require.Contains(t, faultsIn(t, text, Options{Format: CSV}), "looks like "+want, text)
	}
}

func TestMappingsNameColumns(t *testing.T) {
	const text = "Kunde,Account,Tarif,Ablauf,Signed\nacme,Acme Ltd,growth,31.12.2029,2027-01-01\n"
	file, err := Read(strings.NewReader(text), Options{Format: CSV})
	require.ErrorContains(t, err, `"Ablauf" is not a known column`)
	require.Len(t, file.Columns, 5)

	options := Options{Format: CSV, Columns: []Mapping{{Heading: "signed"}}}
	for _, text := range []string{"Kunde=account", "tarif = Plan", "Ablauf=until"} {
		mapping, err := ParseMapping(text)
		require.NoError(t, err)
		options.Columns = append(options.Columns, mapping)
	}
	require.JSONEq(t, `{"accounts":[{"id":"acme","subscriptions":[{"plan":"growth","until":"2030-01-01T00:00:00Z"}]}]}`, written(t, mustRead(t, text, options).State, JSON))
	require.Contains(t, faultsIn(t, "Kunde,Tarif\nacme,growth", options), `no column has the heading "Ablauf"`)
	_, err = ParseMapping("Kunde=costumer")
	require.ErrorContains(t, err, "not a field")
}

func TestBadCSVNamesPlaceAndCause(t *testing.T) {
	const head = "account,plan,per_minute,per_hour,per_day,until\n"
	const noted = "account,per_minute,per_hour,per_day,note\n"
	for text, want := range map[string]string{
		"":                                        "the file is empty",
		"acme,growth\n":                           "row 1: no header row",
		"plan,until\ngrowth,\n":                   "row 1: the header has no account column",
		"account,plan,Plan\n":                     `row 1, column 3 (plan): "Plan" and "plan" in column 2 could both be this field`,
		"Account,Account ID,plan\n":               "could both be this field",
		head + "m\xfcller,growth\n":               "row 2: the file is not UTF-8 text",
		head + "a,growth,,,,03/04/2027\n":         `row 2, column 6 (until), account "a": "03/04/2027" is ambiguous; write 2027-03-04 or 2027-04-03`,
		head + "a,growth,,,,#REF!\n":              "the spreadsheet's error #REF!",
		head + "a,growth,,,,12000\n":              `"12000" is not a date`,
		head + "a,,10,600,7,200,2027-01-01\n":     `row 2, column 5 (per_day), account "a": 7,200 looks like one number`,
		head + "a,,1,7,200,9000,2027-01-01\n":     `row 2, column 7, account "a": "2027-01-01" is under no heading`,
		noted + "a,20,12,000,90000\n":             "12,000 looks like one number",
		noted + "a,10,600,7,200\n":                "7,200 looks like one number",
		noted + "a,1,500,90000,900000\n":          "1,500 looks like one number",
		head + ",growth\n":                        "row 2, column 1 (account): the account is missing",
		head + "NaN,growth\n":                     "the account is missing",
		head + "77.0,growth\n":                    `row 2, column 1 (account): "77.0" is ambiguous`,
		head + "Exported by the CRM\n":            "the row has neither a plan nor limits",
		head + "Summe,,1,2,3\n":                   "row 2, column 1 (account): this looks like a row of totals",
		head + "1.23457E+11,growth\n":             `row 2, column 1 (account): "1.23457E+11" is a number that the spreadsheet rounded`,
		head + "a,\"growth\nb,launch\n":           `row 2, column 2, account "a": a quote is out of place`,
		"a,growth\n" + head:                       `row 1, account "a": this row reads as data but is above the header`,
		"Title\n\n" + head + "\"a\nb\",x\nc,,-1":  `row 5, column 3 (per_minute), account "c": the limit -1 is negative`,
		head + strings.Repeat(",", 2*maxRowBytes): "row 2: the row is longer than",
	} {
		require.Contains(t, faultsIn(t, text, Options{Format: CSV}), want, "%.80s", text)
	}
	mustRead(t, noted+"a,5,100,500,1042\nb,100,500,unlimited,\n", Options{Format: CSV})
}

func TestFaultsAndRowsAreBounded(t *testing.T) {
	text := "account,plan\n" + strings.Repeat("a,\n", 3*MaxFaults)
	file, err := Read(strings.NewReader(text), Options{Format: CSV})
	require.NoError(t, err)
	require.Len(t, file.Faults, MaxFaults)
	require.Contains(t, faultsIn(t, text, Options{Format: CSV, MaxRows: 10}), "more than 10 rows")
}

func TestEveryBadRowIsReportedAndGoodOnesKept(t *testing.T) {
	file, err := Read(strings.NewReader("account,per_minute,per_hour,per_day\na,x,2,y\nb,1,2,3\n\"c\"d,1,2,3\ne,1,2.5,3\n"), Options{Format: CSV})
	require.NoError(t, err)
	var places []Position
	for _, fault := range file.Faults {
		places = append(places, fault.Position)
	}
	require.Equal(t, []Position{{2, 2}, {2, 4}, {4, 1}, {5, 3}}, places)
	require.Len(t, file.State.GetAccounts(), 1)
}

func TestExportedTextIsNoFormulaAndReadsBack(t *testing.T) {
	pieces := []string{"=", "+", "-", "@", "＝", "'", `"`, " ", "\u00a0", "\t", "\n", "\r", "\r\n", "\ufeff", ";", ",", "a", "ü", "1.5E+10", "7.0", "NA", "#N/A", "Total", "sep="}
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
