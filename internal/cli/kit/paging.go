package kit

import (
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"
)

const MaxPageSize = 1000

// PageFlags choose how much of a long list to fetch.
type PageFlags struct {
	limit uint
	token string
}

func (p *PageFlags) Bind(flags *pflag.FlagSet) {
	flags.UintVar(&p.limit, "limit", 100, "list at most `N`; 0 for all")
	flags.StringVar(&p.token, "page-token", "", "go on from where an earlier list ended, with the `token` that it printed")
}

type page interface {
	proto.Message
	GetNextPageToken() string
}

// PrintPages joins pages until the limit is reached, and prints them as one.
// fetch returns a page and the number of items on it.
func PrintPages[P page](out *Output, flags PageFlags, fetch func(size int32, token string) (P, int, error), asTable func(*Table, P)) error {
	var joined P
	for token, listed, first := flags.token, uint(0), true; ; first = false {
		size := uint(MaxPageSize)
		if flags.limit > 0 {
			size = min(size, flags.limit-listed)
		}
		next, count, err := fetch(int32(size), token)
		if err != nil {
			return err
		}
		if first {
			joined = next
		} else {
			// Merging alone would keep this token over the last page's empty one.
			message := joined.ProtoReflect()
			message.Clear(message.Descriptor().Fields().ByName("next_page_token"))
			proto.Merge(joined, next)
		}
		token, listed = next.GetNextPageToken(), listed+uint(count)
		if token == "" || (flags.limit > 0 && listed >= flags.limit) {
			break
		}
	}
	err := out.Print(joined, func(t *Table) { asTable(t, joined) })
	if token := joined.GetNextPageToken(); token != "" {
		out.Remark("There are more: add --limit 0 for all, or --page-token %s for the next page.", token)
	}
	return err
}
