package transfer

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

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
	account(*adminv1.Account) error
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
	if w.parts++; w.parts == 1 {
		if err := w.format.catalog(withoutAccounts(part)); err != nil {
			return err
		}
	}
	for _, account := range part.GetAccounts() {
		if err := w.format.account(account); err != nil {
			return err
		}
	}
	return nil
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

// jsonWriter puts each account on a line of its own.
type jsonWriter struct {
	out     *bufio.Writer
	line    bytes.Buffer
	started bool
}

// marshal's spacing is random on purpose, so its result is always respaced.
func marshal(message proto.Message) ([]byte, error) {
	return protojson.MarshalOptions{UseProtoNames: true}.Marshal(message)
}

func (w *jsonWriter) catalog(state *adminv1.State) error {
	text, err := marshal(state)
	if err != nil {
		return err
	}
	if err := json.Indent(&w.line, text, "", "  "); err != nil {
		return err
	}
	// The object stays open for the accounts.
	fields := bytes.TrimSpace(bytes.TrimSuffix(w.line.Bytes(), []byte("}")))
	if _, _ = w.out.Write(fields); len(fields) > len("{") {
		_ = w.out.WriteByte(',')
	}
	_, err = w.out.WriteString("\n  \"accounts\": [")
	return err
}

func (w *jsonWriter) account(account *adminv1.Account) error {
	text, err := marshal(account)
	if err != nil {
		return err
	}
	if w.line.Reset(); w.started {
		w.line.WriteByte(',')
	}
	w.started = true
	w.line.WriteString("\n    ")
	if err := json.Compact(&w.line, text); err != nil {
		return err
	}
	_, err = w.line.WriteTo(w.out)
	return err
}

func (w *jsonWriter) end() { _, _ = w.out.WriteString("\n  ]\n}\n") }
