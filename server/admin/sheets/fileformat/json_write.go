package fileformat

import (
	"bufio"
	"bytes"
	"encoding/json"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// jsonWriter writes a state as the admin API takes it, with each account on a line of its own.
type jsonWriter struct {
	out *bufio.Writer
	// separator goes before the next account.
	separator string
}

func (w *jsonWriter) catalog(state *adminv1.State) error {
	compact, err := compactJSON(state)
	if err != nil {
		return err
	}
	var text bytes.Buffer
	if err := json.Indent(&text, compact, "", "  "); err != nil {
		return err
	}
	// The object is left open, since the accounts follow as its last field.
	opening := string(bytes.TrimSpace(bytes.TrimSuffix(text.Bytes(), []byte("}"))))
	if opening != "{" {
		opening += ","
	}
	_, err = w.out.WriteString(opening + "\n  \"accounts\": [")
	return err
}

func (w *jsonWriter) accounts(accounts []*adminv1.Account) error {
	for _, account := range accounts {
		text, err := compactJSON(account)
		if err != nil {
			return err
		}
		if _, err := w.out.WriteString(w.separator + "\n    " + string(text)); err != nil {
			return err
		}
		w.separator = ","
	}
	return nil
}

func (w *jsonWriter) end() { _, _ = w.out.WriteString("\n  ]\n}\n") }

// compactJSON takes out the spaces that protojson varies on purpose, so that the same state gives the same bytes.
func compactJSON(message proto.Message) ([]byte, error) {
	text, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(message)
	if err != nil {
		return nil, err
	}
	var compact bytes.Buffer
	err = json.Compact(&compact, text)
	return compact.Bytes(), err
}
