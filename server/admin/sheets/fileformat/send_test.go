package fileformat_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	. "example.com/rlsd/server/admin/sheets/fileformat"
	"example.com/rlsd/test/admintest"
)

func startStore(t *testing.T) (*admintest.Fixture, Sender) {
	f := admintest.Start(t)
	return f, func(request *adminv1.ImportRequest, _ func(int, int)) (*adminv1.ImportResponse, error) {
		return f.Import(f.Ctx, request)
	}
}

func TestFileLargerThanOneRequestActsAsOne(t *testing.T) {
	const text = `
plans: [{name: scale, limits: {per_minute: 1, per_hour: 2, per_day: 3}}]
accounts:
  - {id: b, subscriptions: [{plan: scale}]}
  - {id: a, subscriptions: [{plan: growth}]}
  - {id: c, subscriptions: [{plan: scale}]}
  - {id: b, shadow: true}
`
	store, send := startStore(t)
	importInParts := func(text string, dryRun bool) (*adminv1.ImportResponse, error) {
		return admintest.Must(Read(strings.NewReader(text), Options{Format: YAML, PartRecords: 1})).Import(&adminv1.ImportRequest{DryRun: dryRun}, send, nil)
	}
	counts := func(r *adminv1.ImportResponse) []int32 {
		return []int32{r.GetCreated(), r.GetUpdated(), r.GetUnchanged()}
	}

	_, err := importInParts(strings.Replace(text, "c, subscriptions: [{plan: scale", "c, subscriptions: [{plan: nope", 1), false)
	require.ErrorContains(t, err, "line 6, column 36 (plan)")
	require.Zero(t, store.Accounts(), "a fault in the last part must stop the first")

	for _, dryRun := range []bool{true, false} {
		result, err := importInParts(text, dryRun)
		require.NoError(t, err)
		require.Equal(t, []int32{4, 0, 0}, counts(result))
		require.Len(t, result.GetDifferences(), 4)
	}
	require.Equal(t, "scale", store.Grant("c", store.Now()).Plan)
	folded := store.Entries(&adminv1.ListAuditRequest{Action: "import", FoldImports: true})
	require.Len(t, folded, 1, "the parts are one import in the audit trail")
	require.EqualValues(t, 4, folded[0].GetImport().GetCreated())

	result, err := importInParts(text, false)
	require.NoError(t, err)
	require.Equal(t, []int32{0, 0, 4}, counts(result))
}

func TestUnreadableFieldIsReportedOnce(t *testing.T) {
	store, send := startStore(t)
	file, err := Read(strings.NewReader(`
plans:
  - name: scale
    limits:
      per_minute: lots
      per_hour: 2
      per_day: 3
accounts:
  - id: a
    contracts:
      - limits: {per_minute: 1, per_hour: x, per_day: 3}
  - id: b
    subscriptions: [{plan: scale}]
`), Options{Format: YAML})
	require.NoError(t, err)
	_, err = file.Import(&adminv1.ImportRequest{}, send, nil)
	require.Equal(t, file.Faults, err)
	require.Len(t, file.Faults, 2)
	require.Zero(t, store.Accounts())
}
