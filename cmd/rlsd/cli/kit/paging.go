package kit

import (
	"io"
	"strings"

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
	// List names the field that is paged, if that is not the answer's first list.
	List  string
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

// page is an answer with a list.
type page interface {
	proto.Message
	GetNextPageToken() string
}

// PrintPages fetches pages until the limit is reached, and prints them as one.
// fetch returns a page and the number of items on it.
func PrintPages[P page](out *Output, flags PageFlags, fetch func(size int32, token string) (P, int, error), asTable func(*Table, P)) error {
	var joined P
	list, token := jsonList{out: out.Cmd.OutOrStdout(), field: flags.List}, flags.token
	for listed, first, last := uint(0), true, false; !last; first = false {
		size := uint(MaxPageSize)
		if flags.Limit > 0 {
			size = min(size, flags.Limit-listed)
		}
		next, count, err := fetch(int32(size), token)
		if err != nil {
			return err
		}
		token, listed = next.GetNextPageToken(), listed+uint(count)
		last = token == "" || (flags.Limit > 0 && listed >= flags.Limit)
		switch {
		case out.WantsJSON():
			if err := list.print(next, first, last); err != nil {
				return err
			}
		case first:
			joined = next
		default:
			proto.Merge(joined, next)
		}
	}
	var err error
	if !out.WantsJSON() {
		err = out.Print(joined, func(t *Table) { asTable(t, joined) })
	}
	if token != "" && !flags.Quiet {
		out.Remark("There are more: add --limit 0 for all, or --page-token %s for the next page.", token)
	}
	return err
}

// jsonList prints pages as one object, without holding more than one of them.
type jsonList struct {
	out      io.Writer
	field    string
	hasItems bool
}

// print takes the text before the list from the first page, and that after it from the last.
func (l *jsonList) print(p page, first, last bool) error {
	text, err := indentedJSON(p)
	if err != nil {
		return err
	}
	// A list that has items ends on a line of its own, at the first level of indentation.
	const lineOfEnd = "\n  "
	start := "["
	if l.field != "" {
		start = `"` + l.field + `": [`
	}
	opening, rest, _ := strings.Cut(text, start)
	items, closing := "", rest[1:]
	if rest[0] != ']' {
		items, closing, _ = strings.Cut(rest, lineOfEnd+"]")
	}

	var parts []string
	if first {
		parts = append(parts, opening, start)
	}
	if items != "" && l.hasItems {
		parts = append(parts, ",")
	}
	parts, l.hasItems = append(parts, items), l.hasItems || items != ""
	if last && l.hasItems {
		parts = append(parts, lineOfEnd)
	}
	if last {
		parts = append(parts, "]", closing, "\n")
	}
	_, err = io.WriteString(l.out, strings.Join(parts, ""))
	return err
}
