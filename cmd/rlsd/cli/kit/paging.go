package kit

import (
	"cmp"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"
)

const (
	// MaxPageSize is the most items that any listing may be asked for at once.
	MaxPageSize = 1000
	// MaxReportPageSize is the most for a ranking or for usage history.
	MaxReportPageSize = 10_000
)

// PageFlags choose how much of a long list to fetch.
type PageFlags struct {
	// Limit is 0 for all.
	Limit uint
	// Quiet leaves it to the command to say that there are more.
	Quiet bool
	// List names the field that is paged, if that is not the answer's first list.
	List string
	// LaterPageSize is the size of the pages after the first, if they may be larger than MaxPageSize.
	LaterPageSize uint
	token         string
}

func (p *PageFlags) Bind(flags *pflag.FlagSet) {
	flags.UintVar(&p.Limit, "limit", 100, "list at most `N`; 0 for all")
	p.BindToken(flags)
}

// BindToken is for a command that has a flag of its own for the limit.
func (p *PageFlags) BindToken(flags *pflag.FlagSet) {
	flags.StringVar(&p.token, "page-token", "", "go on from where an earlier list ended, with the `token` that it printed")
}

// page is an answer with a list.
type page interface {
	proto.Message
	GetNextPageToken() string
}

// PrintPages fetches pages until the limit is reached, and prints them as one.
// fetch returns a page and the number of items on it.
func PrintPages[P page](out *Output, flags PageFlags, fetch func(size int32, token string) (P, int, error), asTable func(*Table, P)) (err error) {
	var whole P
	var next string
	if out.WantsJSON() {
		next, err = printJSONPages(out, flags, fetch)
	} else {
		next, err = fetchPages(flags, fetch, func(p P, first, _ bool) error {
			if first {
				whole = p
			} else {
				join(whole, p)
			}
			return nil
		})
		if err == nil {
			err = out.Print(whole, func(t *Table) { asTable(t, whole) })
		}
	}
	if err == nil && next != "" && !flags.Quiet {
		out.Remark("There are more: add --limit 0 for all, or --page-token %s for the next page.", next)
	}
	return err
}

// fetchPages gives each page to take, and returns the token of the page after the last.
func fetchPages[P page](flags PageFlags, fetch func(int32, string) (P, int, error), take func(p P, first, last bool) error) (string, error) {
	token := flags.token
	for listed, first, last := uint(0), true, false; !last; first = false {
		size := uint(MaxPageSize)
		if !first {
			size = cmp.Or(flags.LaterPageSize, size)
		}
		if flags.Limit > 0 {
			size = min(size, flags.Limit-listed)
		}
		next, count, err := fetch(int32(size), token)
		if err != nil {
			return "", err
		}
		token, listed = next.GetNextPageToken(), listed+uint(count)
		last = token == "" || (flags.Limit > 0 && listed >= flags.Limit)
		if err := take(next, first, last); err != nil {
			return "", err
		}
	}
	return token, nil
}

// join is proto.Merge without the deep copy of every item.
func join(whole, next proto.Message) {
	into := whole.ProtoReflect()
	for field, value := range next.ProtoReflect().Range {
		if !field.IsList() {
			into.Set(field, value)
			continue
		}
		items := into.Mutable(field).List()
		for i := range value.List().Len() {
			items.Append(value.List().Get(i))
		}
	}
}
