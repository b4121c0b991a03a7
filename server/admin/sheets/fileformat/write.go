package fileformat

import (
	"bufio"
	"fmt"
	"io"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// Writer writes an export part by part, and gives the same bytes for the same
// state. Until Close, what it has written is refused by Read.
type Writer struct {
	out    *bufio.Writer
	format formatWriter
	parts  int
}

// formatWriter writes to a buffer, which keeps its first error for Close.
type formatWriter interface {
	// catalog takes all but the accounts, and is called first.
	catalog(*adminv1.State) error
	accounts([]*adminv1.Account) error
	end()
}

// NewWriter writes YAML, JSON or CSV.
func NewWriter(destination io.Writer, format Format) (*Writer, error) {
	w := &Writer{out: bufio.NewWriterSize(destination, 64<<10)}
	switch format {
	case YAML:
		w.format = &yamlWriter{out: w.out, documentBytes: exportedDocumentBytes}
	case JSON:
		w.format = &jsonWriter{out: w.out}
	case CSV:
		w.format = newCSVWriter(w.out)
	default:
		return nil, fmt.Errorf("unknown format %q; use yaml, json or csv", format)
	}
	return w, nil
}

// Add writes the next part. Only the first may hold more than accounts.
func (w *Writer) Add(part *adminv1.State) error {
	w.parts++
	if w.parts == 1 {
		if err := w.format.catalog(withoutAccounts(part)); err != nil {
			return err
		}
	}
	return w.format.accounts(part.GetAccounts())
}

// Close marks the export as whole.
func (w *Writer) Close() error {
	w.format.end()
	return w.out.Flush()
}

func withoutAccounts(state *adminv1.State) *adminv1.State {
	catalog := &adminv1.State{}
	for field, value := range state.ProtoReflect().Range {
		if field.Name() != "accounts" {
			catalog.ProtoReflect().Set(field, value)
		}
	}
	return catalog
}
