package kit

import (
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"
)

const MaxPageSize = 1000

// PageFlags choose how much of a long list to fetch.
type PageFlags struct {
	// Limit is 0 for all.
	Limit uint
	// Quiet leaves it to the command to say that there are more.
	Quiet bool
	token string
}

func (p *PageFlags) Bind(flags *pflag.FlagSet) {
	flags.UintVar(&p.Limit, "limit", 100, "list at most `N`; 0 for all")
	p.BindToken(flags)
}

// BindToken is for a command that has a flag of its own for the limit.
func (p *PageFlags) BindToken(flags *pflag.FlagSet) {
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
		if flags.Limit > 0 {
			size = min(size, flags.Limit-listed)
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
		if token == "" || (flags.Limit > 0 && listed >= flags.Limit) {
			break
		}
	}
	err := out.Print(joined, func(t *Table) { asTable(t, joined) })
	if token := joined.GetNextPageToken(); token != "" && !flags.Quiet {
		out.Remark("There are more: add --limit 0 for all, or --page-token %s for the next page.", token)
	}
	return err
}
