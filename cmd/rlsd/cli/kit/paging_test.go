package kit

import (
	"io"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func TestPagesOfJSONReadAsOneAnswer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := rapid.SampledFrom([]string{"acme", "]", "[", "\n  ]", "\u202e"})
		ids := rapid.SliceOfN(rapid.SliceOfN(id, 0, 3), 1, 3*maxEncoders).Draw(t, "pages")
		whole := &adminv1.ListAccountsResponse{RegisteredAccounts: 7}
		fetch := func(_ int32, token string) (*adminv1.ListAccountsResponse, int, error) {
			number, _ := strconv.Atoi(token)
			page := &adminv1.ListAccountsResponse{RegisteredAccounts: 7}
			for _, id := range ids[number] {
				page.Accounts = append(page.Accounts, &adminv1.AccountView{Account: &adminv1.Account{Id: id, Keys: []*adminv1.Key{{}}}})
			}
			whole.Accounts = append(whole.Accounts, page.Accounts...)
			if number+1 < len(ids) {
				page.NextPageToken = strconv.Itoa(number + 1)
			}
			return page, len(page.Accounts), nil
		}
		var printed strings.Builder
		out := &Output{Cmd: &cobra.Command{}, format: Choice{Value: "json"}}
		out.Cmd.SetOut(&printed)
		require.NoError(t, PrintPages(out, PageFlags{}, fetch, nil))
		want, err := new(jsonEncoder).encode(whole)
		require.NoError(t, err)
		require.Equal(t, string(want)+"\n", printed.String())
	})
}

func TestAnEndlessListStopsWhenItsReaderHasGone(t *testing.T) {
	reader, writer := io.Pipe()
	require.NoError(t, reader.Close())
	out := &Output{Cmd: &cobra.Command{}, format: Choice{Value: "json"}}
	out.Cmd.SetOut(writer)
	require.ErrorIs(t, PrintPages(out, PageFlags{}, func(int32, string) (*adminv1.ListAccountsResponse, int, error) {
		return &adminv1.ListAccountsResponse{Accounts: []*adminv1.AccountView{{}}, NextPageToken: "more"}, 1, nil
	}, nil), io.ErrClosedPipe)
}
