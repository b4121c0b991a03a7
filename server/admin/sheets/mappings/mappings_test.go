package mappings_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	. "example.com/rlsd/test/admintest"
	"example.com/rlsd/tiers"
)

func TestMappingIsRecalledForTheSameKindOfSheet(t *testing.T) {
	f := Start(t)
	other := f.Replica()
	remember := func(headings string, choices ...*adminv1.ColumnChoice) error {
		return ErrOf(f.SetColumnMapping(f.Ctx, &adminv1.SetColumnMappingRequest{Headings: strings.Split(headings, ","), Choices: choices}))
	}
	recall := func(headings string) (choices []string) {
		for _, choice := range Must(other.GetColumnMapping(f.Ctx, &adminv1.GetColumnMappingRequest{Headings: strings.Split(headings, ",")})).Choices {
			choices = append(choices, choice.Heading+"="+choice.Field)
		}
		return choices
	}
	require.NoError(t, remember("Kunde,Plan,Runs out", &adminv1.ColumnChoice{Heading: "Runs out", Field: "until"}, &adminv1.ColumnChoice{Heading: "Kunde", Field: "account"}))
	require.Equal(t, []string{"KUNDE=account", "runs_out=until"}, recall("runs_out,KUNDE,plan"))
	require.Equal(t, []string{"Kunde=account", "Runs out=until"}, recall("Kunde,Plan,Runs out,Owner"), "the sheet has gained a column")
	require.Empty(t, recall("Account,Plan,Runs out"), "another sheet shares a heading")

	require.NoError(t, remember("Kunde,Plan,Runs out,Owner", &adminv1.ColumnChoice{Heading: "Runs out"}))
	require.Equal(t, []string{"Runs out="}, recall("Kunde,Plan,Runs out,Owner"))
	require.NoError(t, remember("Kunde,Plan,Runs out,Owner"))
	require.Empty(t, recall("Kunde,Plan,Runs out,Owner"), "the choices were taken back")
	RequireFails(t, remember("Kunde", &adminv1.ColumnChoice{Heading: "Kunde", Field: "costumer"}), tiers.ErrInvalid, "not a field")

	for i := range 99 {
		require.NoError(t, remember(fmt.Sprint("sheet", i)))
	}
	require.Empty(t, recall("Kunde,Plan,Runs out"), "the oldest mapping makes way")
}
