package console_test

import (
	"encoding/base64"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"example.com/rlsd/test/harness"
)

func TestWorkbookWithMappedColumnsAndASource(t *testing.T) {
	t.Parallel()
	r := harness.StartRlsd(t, harness.RlsdOptions{})
	upload := func(accounts []any, settings ...string) *page {
		book := excelize.NewFile()
		require.NoError(t, book.SetSheetCol("Sheet1", "A1", new(append([]any{"Kunde"}, accounts...))))
		require.NoError(t, book.SetSheetCol("Sheet1", "B1", new([]any{"Plan", "growth", "growth"}[:1+len(accounts)])))
		saved, err := book.WriteToBuffer()
		require.NoError(t, err)
		// These are the fields in which the form keeps a file between its steps.
		settings = append(settings, "file_name", "q1.xlsx", "content", base64.RawURLEncoding.EncodeToString(saved.Bytes()), "source", "sales")
		return signedIn(t, r, harness.AdminToken).get("/upload").press("Review the changes", settings...)
	}

	upload([]any{"acme", "globex"}).is(http.StatusBadRequest, "no account column").
		press("Review the changes", "column:Kunde", "account").is(http.StatusOK, "To create 2").press("Import the file").is(http.StatusOK, "Created 2")
	review := upload([]any{"acme"}, "prune", "on").is(http.StatusOK, "To update 1", "globex", "lowers the limits")
	require.Equal(t, "growth", stored(t, r, "globex").InForce.Plan)
	review.press("Import the file").is(http.StatusOK, "Updated 1")
	require.Equal(t, []string{"growth", "launch"}, []string{stored(t, r, "acme").InForce.Plan, stored(t, r, "globex").InForce.Plan})
}
