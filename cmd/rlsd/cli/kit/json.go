package kit

import (
	"encoding/json"
	"fmt"
	"slices"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// PrintJSON prints the result as JSON, whatever -o says.
func (o *Output) PrintJSON(result any) error {
	text, err := new(jsonEncoder).encode(result)
	if err == nil {
		_, err = o.Cmd.OutOrStdout().Write(append(text, '\n'))
	}
	return err
}

// jsonEncoder keeps its buffers from one page of a list to the next, since each takes megabytes.
type jsonEncoder struct{ line, indented []byte }

// encode returns indented text, which is valid until the next call.
func (e *jsonEncoder) encode(result any) (text []byte, err error) {
	if message, ok := result.(proto.Message); ok {
		e.line, err = protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.MarshalAppend(e.line[:0], message)
	} else {
		e.line, err = json.Marshal(result)
	}
	if err != nil {
		return nil, err
	}
	// JSON escapes only the ASCII controls, and terminals obey others too.
	if slices.ContainsFunc(e.line, func(b byte) bool { return b > '~' }) {
		e.line = append(e.line[:0], escapeSteering(string(e.line), escapeInJSON)...)
	}
	// Indenting here also undoes protojson's deliberately unstable spacing. Neither encoder repeats a name, so that is not checked.
	e.indented, err = jsontext.AppendFormat(e.indented[:0], e.line, jsontext.WithIndent("  "), jsontext.PreserveRawStrings(true), jsontext.AllowDuplicateNames(true))
	return e.indented, err
}

func escapeInJSON(r rune) (escaped string) {
	for _, unit := range utf16.AppendRune(nil, r) {
		escaped += fmt.Sprintf(`\u%04x`, unit)
	}
	return escaped
}
