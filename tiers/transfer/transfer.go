// Package transfer reads and writes the files of import and export. It knows
// how values are spelt; whether they are allowed is for package tiers to say.
package transfer

import (
	"bufio"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// Format is a kind of file.
type Format string

// YAML and JSON hold the whole state. CSV holds subscriptions and contracts.
const (
	YAML Format = "yaml"
	JSON Format = "json"
	CSV  Format = "csv"
)

// MaxFileBytes is the size of the largest file that Read takes.
const MaxFileBytes = 1 << 30

// FormatOf goes by a file's extension, and else says YAML, as export writes.
func FormatOf(name string) Format {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".csv", ".tsv", ".txt":
		return CSV
	case ".json":
		return JSON
	default:
		return YAML
	}
}

// Options say how to read a file. All but Format may be left out.
type Options struct {
	Format Format
	// Encoding is that of a file with no byte-order mark, if not UTF-8.
	Encoding  string
	DateOrder DateOrder
	// SkipColumns are headings of CSV columns to leave out.
	SkipColumns []string
}

// File is a file that has been read and can be imported.
type File struct {
	// State holds the records that could be read.
	State *adminv1.State
	// Problems are the faults in the others. Import adds those that the server finds.
	Problems Problems
	// Remarks name what was passed over, such as a title row.
	Remarks []string
	// places holds, for the line on which a record starts, where its fields are.
	places map[int32][]place
}

type place struct {
	field string
	Position
}

// Read fails only when no record can be read. Faults in single records are in
// File.Problems, so that File.Import can report them with the server's.
func Read(source io.Reader, options Options) (*File, error) {
	data, err := io.ReadAll(io.LimitReader(source, MaxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if err := CheckSize(int64(len(data))); err != nil {
		return nil, err
	}
	text, err := decodeText(data, options.Encoding)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(text) == "" {
		return nil, problemAt(Position{}, "the file is empty")
	}
	file := &File{State: &adminv1.State{}, places: map[int32][]place{}}
	switch options.Format {
	case CSV:
		err = file.readCSV(text, options)
	case JSON:
		err = newTreeReader(file, text, options).readJSON(text)
	case YAML:
		err = newTreeReader(file, text, options).readYAML(text)
	default:
		err = unknownFormat(options.Format)
	}
	if err != nil {
		return nil, err
	}
	file.Problems.sort()
	return file, nil
}

// CheckSize refuses a file that Read would, without reading it.
func CheckSize(bytes int64) error {
	if bytes > MaxFileBytes {
		return problemAt(Position{}, "the file is larger than %d MiB; split it and import each part", MaxFileBytes>>20)
	}
	return nil
}

// Write gives the same bytes for the same state.
func Write(destination io.Writer, state *adminv1.State, format Format) error {
	out := &textWriter{Writer: bufio.NewWriterSize(destination, 64<<10)}
	switch format {
	case CSV:
		writeCSV(out, state)
	case JSON:
		writeJSON(out, state)
	case YAML:
		writeYAML(out, state, exportedDocumentBytes)
	default:
		return unknownFormat(format)
	}
	return out.Flush()
}

// textWriter keeps its first error for Flush.
type textWriter struct {
	*bufio.Writer
	// written counts the bytes given to put.
	written int
}

func (w *textWriter) put(texts ...string) {
	for _, text := range texts {
		_, _ = w.WriteString(text)
		w.written += len(text)
	}
}

func unknownFormat(format Format) error {
	return fmt.Errorf("unknown format %q; use yaml, json or csv", format)
}
