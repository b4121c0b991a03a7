// Package fileformat reads and writes the files of import and export. It knows
// how values are spelt; whether they are allowed is for the server to say.
package fileformat

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// Format is a kind of file.
type Format string

// YAML and JSON hold the whole state. CSV and XLSX are sheets, which hold
// subscriptions and contracts. XLSX is only read.
const (
	YAML Format = "yaml"
	JSON Format = "json"
	CSV  Format = "csv"
	XLSX Format = "xlsx"
)

// MaxFileBytes is the size of the largest file that Read takes.
const MaxFileBytes = 1 << 30

// FormatOf goes by a file's extension, and else says YAML, as export writes.
func FormatOf(name string) Format {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".csv", ".tsv", ".txt":
		return CSV
	case ".xlsx", ".xlsm", ".xls", ".ods":
		return XLSX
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
	// Columns say what a sheet's columns hold, where their headings do not.
	Columns []Mapping
	// Sheet names the worksheet to read, where several could be imported.
	Sheet  string
	Hidden Hidden
	// MaxBytes lowers MaxFileBytes, and with it how far a workbook may unzip.
	MaxBytes int64
	// MaxRows bounds a sheet's rows of data, which cost far more memory than their bytes.
	MaxRows int
	// PartRecords lowers how many records one request to the admin API holds.
	PartRecords int
}

// File is a file that has been read and can be imported.
type File struct {
	// State holds the records that could be read.
	State *adminv1.State
	// Faults are the faults in the others. Import adds those that the server finds.
	Faults Faults
	// Remarks name what was passed over, such as a title row or an unknown column.
	Remarks []string
	// Columns are a sheet's headings, each with the field that it was read as, if any.
	Columns []Mapping
	// layout is that of a sheet, and places are those of the values in YAML or JSON.
	layout      *layout
	places      []place
	partRecords int
}

// Read fails only when no record can be read. Faults in single records are in
// File.Faults, so that File.Import can report them with the server's. With an
// error, the file is good only for its Columns, from which a mapping can be made.
func Read(source io.Reader, options Options) (*File, error) {
	options.MaxBytes = cmp.Or(options.MaxBytes, MaxFileBytes)
	file, isSheet := &File{State: &adminv1.State{}, partRecords: cmp.Or(options.PartRecords, partRecords)}, options.Format == CSV || options.Format == XLSX
	err := file.read(source, options)
	if faults, ok := errors.AsType[Faults](err); ok {
		faults.arrange(isSheet)
	}
	file.Faults.arrange(isSheet)
	return file, err
}

func (f *File) read(source io.Reader, options Options) error {
	data, err := io.ReadAll(io.LimitReader(source, options.MaxBytes+1))
	if err := cmp.Or(err, options.CheckSize(int64(len(data)))); err != nil {
		return err
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return stopAt(Position{}, errors.New("the file is empty"))
	}
	if options.Format == XLSX {
		return f.readWorkbook(data, options)
	}
	text, err := decodeText(data, options.Encoding)
	if err != nil {
		return err
	}
	switch options.Format {
	case CSV:
		return f.readCSV(text, options)
	case JSON:
		return newTreeReader(f, text, options).readJSON(text)
	case YAML:
		return newTreeReader(f, text, options).readYAML(text)
	}
	return fmt.Errorf("unknown format %q; use yaml, json, csv or xlsx", options.Format)
}

// CheckSize refuses a file that Read would, without reading it.
func (o Options) CheckSize(bytes int64) error {
	if limit := cmp.Or(o.MaxBytes, MaxFileBytes); bytes > limit {
		return stopAt(Position{}, fmt.Errorf("the file is larger than %d MiB; split it and import each part", limit>>20))
	}
	return nil
}
