package fileformat

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/server/admin/adminmsg"
)

func sampleAccount(id, note string) *adminv1.Account {
	moment := timestamppb.New(time.Date(2027, 3, 31, 0, 0, 0, 0, time.UTC))
	return &adminv1.Account{
		Id:            id,
		Subscriptions: []*adminv1.Subscription{{Product: "listings", Plan: "growth", Trial: new(true)}},
		Contracts:     []*adminv1.Contract{{Id: "c1", Limits: adminmsg.Limits(quota.RequestLimits(0, quota.MaxAmount, quota.Unlimited)), Until: moment, Note: note}},
		Keys:          []*adminv1.Key{{Id: "k1", Sha256: new(strings.Repeat("01", 32)), Created: moment}},
	}
}

func TestBackupReadsBackEqual(t *testing.T) {
	text := rapid.OneOf(rapid.StringN(1, 20, -1), rapid.SampledFrom([]string{"null", "No", "007", "1e3", "~", "a: b", "# c", "*d", "2027-01-01", "\u0085"}))
	rapid.Check(t, func(t *rapid.T) {
		id := text.Draw(t, "id")
		state := &adminv1.State{
			Settings: &adminv1.Settings{Shadow: new(rapid.Bool().Draw(t, "shadow"))},
			Plans:    []*adminv1.Plan{{Name: "growth", Limits: adminmsg.Limits(quota.RequestLimits(1, 2, 3)), Rank: new(rapid.Int32().Draw(t, "rank"))}},
			Tokens:   []*adminv1.Token{{Name: "ops", Role: adminv1.Role_ROLE_EDITOR}},
			Accounts: []*adminv1.Account{sampleAccount(id, text.Draw(t, "note"))},
		}
		for _, format := range []Format{YAML, JSON} {
			// The admin API's own parser is the judge of what was read.
			again := written(t, mustRead(t, written(t, state, format), Options{Format: format}).State, JSON)
			var parsed adminv1.State
			require.NoError(t, protojson.Unmarshal([]byte(again), &parsed))
			require.True(t, proto.Equal(state, &parsed), again)
		}
		var untyped struct{ Accounts []map[string]any }
		require.NoError(t, yaml.Unmarshal([]byte(written(t, state, YAML)), &untyped))
		require.Equal(t, id, untyped.Accounts[0]["id"], "other programs must read text as text too")
	})
}

func TestHandWrittenYAML(t *testing.T) {
	file := mustRead(t, `# Renewals
accounts:
  - id: 007
    contracts:
      - limits: &gold {per_minute: 500, per_hour: 30_000, per_day: Unlimited}
        until: 2027-03-31
        note:
---
accounts:
  - {id: no, shadow: yes, billing_date: 17 Jan 2027, contracts: [{limits: *gold}]}
`, Options{Format: YAML})
	const gold = `"limits":{"per_minute":500,"per_hour":30000,"per_day":"unlimited"}`
	require.JSONEq(t, `{"accounts":[{"id":"007","contracts":[{`+gold+`,"until":"2027-04-01T00:00:00Z"}]},{"id":"no","shadow":true,"billing_date":"2027-01-17","contracts":[{`+gold+`}]}]}`,
		written(t, file.State, JSON))
}

func TestYAMLMergesAndAnchors(t *testing.T) {
	file := mustRead(t, `%YAML 1.2
---
defaults: &small {per_minute: 1, per_hour: 0x10, per_day: 1e3}
x-terms:
  yearly: &yearly
    limits: {<<: *small, perDay: .inf}
    until: !!timestamp 2027-12-31
    note: >-
      folded
      text
accounts:
  - id: !!str 1.0
    contracts:
      - <<: [{note: first wins}, *yearly]
      - {until: ~, <<: *yearly}
...
`, Options{Format: YAML})
	const limits = `"limits":{"per_minute":1,"per_hour":16,"per_day":"unlimited"}`
	require.JSONEq(t, `{"accounts":[{"id":"1.0","contracts":[{`+limits+`,"until":"2028-01-01T00:00:00Z","note":"first wins"},{`+limits+`,"note":"folded text"}]}]}`,
		written(t, file.State, JSON))
}

func TestCutExportIsRefused(t *testing.T) {
	state := &adminv1.State{Settings: &adminv1.Settings{}, Accounts: []*adminv1.Account{sampleAccount("a", exportEnd), sampleAccount("b", "")}}
	for _, format := range []Format{YAML, JSON} {
		whole := strings.TrimSpace(written(t, state, format))
		for length := range len(whole) {
			_, err := Read(strings.NewReader(whole[:length]), Options{Format: format})
			require.Error(t, err, whole[:length])
		}
		mustRead(t, strings.ReplaceAll(whole, "\n", "\r\n"), Options{Format: format})
	}
}

func TestJSONWithEscapedEmoji(t *testing.T) {
	file := mustRead(t, `{"accounts":[{"id":"\ud83d\ude00\/"}]}`, Options{Format: JSON})
	require.Equal(t, "😀/", file.State.GetAccounts()[0].GetId())
}

func TestJSONWithAnySpacingAndEscapes(t *testing.T) {
	file := mustRead(t, "\r\n{\t\"accounts\" :[ "+`{"id":"a\\","shadow":true} , {"\u0069d":"\"]},:" ,"contracts":[{"note":null,"limits":{"per_day":1e3}} ],"keys":[ ]}]}`, Options{Format: JSON})
	require.JSONEq(t, `{"accounts":[{"id":"a\\","shadow":true},{"id":"\"]},:","contracts":[{"limits":{"per_day":1000}}]}]}`, written(t, file.State, JSON))
	require.Contains(t, faultsIn(t, "7", Options{Format: JSON}), "expected a mapping")
}

func TestYAMLKeepsEmptyRecordsAndSeveralLines(t *testing.T) {
	state := &adminv1.State{Settings: &adminv1.Settings{}, Accounts: []*adminv1.Account{
		{Id: "a", Contracts: []*adminv1.Contract{{}, {Limits: &adminv1.Limits{}, Note: "one\n\n---\n  # two \nthree\n"}}},
	}}
	require.Equal(t, written(t, state, JSON), written(t, mustRead(t, written(t, state, YAML), Options{Format: YAML}).State, JSON))
}

func TestBadYAMLAndJSONNamePlaceAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"acounts: []":                                           `line 1, column 1: unknown field "acounts"; the fields here are settings, plans, tokens, rules, revoked_keys, accounts`,
		"accounts:\n  - id: a\n    line: 3":                     `line 3, column 5, account "a": unknown field "line"`,
		"accounts:\n  - id: a\n    id: b":                       `line 3, column 5 (id), account "a": this field is given twice`,
		"accounts:\n  id: a":                                    "line 2, column 3 (accounts): expected a list",
		"accounts:\n  - a":                                      "line 2, column 5 (accounts): expected a mapping",
		"accounts:\n  - id: [a]":                                "line 2, column 9 (id): expected a single value",
		"accounts:\n\t- id: a":                                  "line 2: not valid YAML",
		"plans: []\naccounts:\u00a0\n  - id: a":                 "line 2: the line has a no-break space",
		"accounts: [{billing_date: 2027-01-17T00:00:00+09:00}]": "has a time of day",
		"accounts: [&a {<<: *a}]":                               "expected a mapping",
		"# later\n---\n":                                        "holds no records",
		"accounts: [{id: 77.0}]":                                "77.0 is ambiguous",
		"acounts: [&a {id: a}, *a]":                             "unknown field",
		"accounts: &a [*a]":                                     "expected a mapping",
		"tokens: [{role: boss}]":                                `line 1, column 17 (role): "boss" is not one of viewer, editor, admin`,
		"plans: [{limits: {per_hour: 7.200}}]":                  `line 1, column 29 (per_hour): "7.2" is not a limit`,
		"plans: [{limits: {per_hour: 1.2345}}]":                 `"1.2345" is not a limit`,
		"account,plan\nacme,growth":                             "give its format",
	} {
		require.Contains(t, faultsIn(t, text, Options{Format: YAML}), want, text)
	}
	for text, want := range map[string]string{
		"{\n  \"accounts\": [{\"id\": \"ü\", \"x\": 1}]}": `line 2, column 28, account "ü": unknown field "x"`,
		"{\n  \"accounts\": [,]}":                         "line 2, column 16: not valid JSON",
		`{"accounts": [`:                                  "not valid JSON: unexpected end",
		strings.Repeat("[", 1<<20):                        "not valid JSON",
		"[]":                                              "expected a mapping",
	} {
		require.Contains(t, faultsIn(t, text, Options{Format: JSON}), want)
	}
}

func TestAliasesCannotMultiplyAFile(t *testing.T) {
	text := "accounts: [&a {contracts: [&c {note: x}" + strings.Repeat(",*c", 2000) + "]}" + strings.Repeat(",*a", 2000) + "]"
	require.Contains(t, faultsIn(t, text, Options{Format: YAML}), "aliases in the file repeat too much")
}

func TestLargeBackupIsSplitIntoDocuments(t *testing.T) {
	state := &adminv1.State{}
	for i := range 24 {
		state.Accounts = append(state.Accounts, sampleAccount(fmt.Sprint(i), "note"))
	}
	var text strings.Builder
	writer, err := NewWriter(&text, YAML)
	require.NoError(t, err)
	writer.format.(*yamlWriter).documentBytes = len(written(t, state, YAML)) / 2
	require.NoError(t, writer.Add(state))
	require.NoError(t, writer.Close())
	require.Equal(t, 1, strings.Count(text.String(), "\n---\n"))
	require.Equal(t, written(t, state, JSON), written(t, mustRead(t, text.String(), Options{Format: YAML}).State, JSON))
}

func TestOversizedInputIsRefusedUnparsed(t *testing.T) {
	require.Contains(t, faultsIn(t, strings.Repeat("[", 1<<20+1), Options{Format: YAML, MaxBytes: 1 << 20}), "larger than 1 MiB")
	require.ErrorContains(t, new(treeReader).readYAML(strings.Repeat("[", maxDocumentBytes+1)), "up to 128 MiB")
}

func FuzzRead(f *testing.F) {
	state := &adminv1.State{Accounts: []*adminv1.Account{sampleAccount("acme", "=1")}}
	for _, format := range []Format{YAML, JSON, CSV} {
		f.Add(written(f, state, format))
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, format := range []Format{YAML, JSON, CSV} {
			if file, err := Read(strings.NewReader(text), Options{Format: format}); err == nil {
				_, err := proto.Marshal(file.State)
				require.NoError(t, err, "whatever is read can be sent")
			}
		}
	})
}

func BenchmarkFormats(b *testing.B) {
	state := &adminv1.State{}
	for i := range 100_000 {
		state.Accounts = append(state.Accounts, sampleAccount(fmt.Sprint("account-", i), "order 1042"))
	}
	for _, format := range []Format{YAML, JSON, CSV} {
		b.Run("write/"+string(format), func(b *testing.B) {
			for b.Loop() {
				write(b, io.Discard, state, format)
			}
		})
		b.Run("read/"+string(format), func(b *testing.B) {
			text := written(b, state, format)
			for b.Loop() {
				mustRead(b, text, Options{Format: format})
			}
		})
	}
}
