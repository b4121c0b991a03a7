package kit

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"runtime"

	"golang.org/x/sync/errgroup"

	"example.com/rlsd/internal/tuning"
)

// maxEncoders is about as many as one server keeps busy, since encoding a page takes longer than fetching it.
const maxEncoders = 4

// printJSONPages encodes several pages at once while it fetches the next, and prints them in order.
func printJSONPages[P page](out *Output, flags PageFlags, fetch func(int32, string) (P, int, error)) (string, error) {
	list := jsonList{out: out.Cmd.OutOrStdout(), field: flags.List}
	idle := make(chan *jsonEncoder, min(runtime.GOMAXPROCS(0), maxEncoders))
	for range cap(idle) {
		idle <- new(jsonEncoder)
	}
	printing, failed := errgroup.WithContext(context.Background())
	// lastPrinted is closed once all the pages so far are printed.
	lastPrinted := make(chan struct{})
	close(lastPrinted)

	next, err := fetchPages(flags, fetch, func(p P, first, last bool) error {
		if first && !last {
			// Little but garbage is in memory, and collecting it at the usual pace would take much of the time.
			tuning.CollectLazily()
		}
		var encoder *jsonEncoder
		select {
		case encoder = <-idle:
		case <-failed.Done():
			return failed.Err()
		}
		turn, printed := lastPrinted, make(chan struct{})
		lastPrinted = printed
		printing.Go(func() error {
			text, err := encoder.encode(p)
			if err != nil {
				return err
			}
			select {
			case <-turn:
			case <-failed.Done():
				return nil
			}
			if err := list.print(text, first, last); err != nil {
				return err
			}
			close(printed)
			idle <- encoder
			return nil
		})
		return nil
	})
	return next, cmp.Or(printing.Wait(), err)
}

// jsonList prints pages as one object, and keeps none that it has printed.
type jsonList struct {
	out      io.Writer
	field    string
	hasItems bool
}

// print takes the text before the list from the first page, and that after it from the last.
func (l *jsonList) print(page []byte, first, last bool) error {
	// A list that has items ends on a line of its own, at the first level of indentation.
	const lineOfEnd = "\n  "
	start := []byte("[")
	if l.field != "" {
		start = []byte(`"` + l.field + `": [`)
	}
	opening, rest, _ := bytes.Cut(page, start)
	items, closing := rest[:0], rest[1:]
	if rest[0] != ']' {
		items, closing, _ = bytes.Cut(rest, []byte(lineOfEnd+"]"))
	}

	var parts [][]byte
	if first {
		parts = append(parts, opening, start)
	}
	if len(items) > 0 && l.hasItems {
		parts = append(parts, []byte(","))
	}
	parts, l.hasItems = append(parts, items), l.hasItems || len(items) > 0
	if last && l.hasItems {
		parts = append(parts, []byte(lineOfEnd))
	}
	if last {
		parts = append(parts, []byte("]"), closing, []byte("\n"))
	}
	for _, part := range parts {
		if _, err := l.out.Write(part); err != nil {
			return err
		}
	}
	return nil
}
