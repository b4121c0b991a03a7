// Package fileformat is the first step of an import: it reads files, and sends what they
// hold to the admin API. It also writes exports. It knows how values are spelt, and leaves
// it to the server to say whether they are allowed.
package fileformat

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/dates"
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

// HasKnownExtension picks the files of a directory to import. A .txt file there is more likely a note than a sheet.
func HasKnownExtension(name string) bool {
	extension := strings.ToLower(filepath.Ext(name))
	return extension == ".yaml" || extension == ".yml" || (FormatOf(name) != YAML && extension != ".txt")
}

// DateOrder settles dates such as 03/04/2027. The zero value refuses them.
type DateOrder = dates.Order

// The orders that a date with its year last may have.
const (
	MonthFirst = dates.MonthFirst
	DayFirst   = dates.DayFirst
)

// Options say how to read a file. All but Format may be left out.
type Options struct {
	Format Format
	// Name is what faults call the file.
	Name string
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
	name    string
	// rules is the whole text of a rules file, whose State is empty.
	rules string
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
	file, isSheet := &File{State: &adminv1.State{}, name: options.Name, partRecords: options.PartRecords}, options.Format == CSV || options.Format == XLSX
	err := file.read(source, options)
	if faults, ok := errors.AsType[Faults](err); ok {
		faults.arrange(file.name, isSheet)
	}
	file.Faults.arrange(file.name, isSheet)
	return file, err
}

func (f *File) read(source io.Reader, options Options) error {
	data, err := io.ReadAll(io.LimitReader(source, options.MaxBytes+1))
	if err != nil {
		return err
	}
	if int64(len(data)) > options.MaxBytes {
		return stopAt(Position{}, fmt.Errorf("the file is larger than %d MiB; split it and import each part", options.MaxBytes>>20))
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
		err = newTreeReader(f, text, options).readJSON(text)
	case YAML:
		err = newTreeReader(f, text, options).readYAML(text)
		if (err != nil && !errors.Is(err, errRulesFile)) || len(f.Faults) > 0 {
			err = cmp.Or(findNoBreakSpace(text), err)
		}
	default:
		return fmt.Errorf("unknown format %q; use yaml, json, csv or xlsx", options.Format)
	}
	if errors.Is(err, errRulesFile) {
		f.rules = text
		return nil
	}
	return err
}

// decodeText reads data in the named encoding, unless a byte-order mark says
// otherwise. It never guesses: a wrong guess would rename accounts.
func decodeText(data []byte, encodingName string) (string, error) {
	var fallback transform.Transformer = transform.Nop
	if encodingName != "" {
		encoding, err := htmlindex.Get(encodingName)
		if err != nil {
			return "", fmt.Errorf("unknown encoding %q; use a name such as windows-1252, gbk or utf-16le", encodingName)
		}
		fallback = encoding.NewDecoder()
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(fallback), data)
	if err != nil {
		return "", err
	}
	for offset := 0; offset < len(text); {
		r, size := utf8.DecodeRune(text[offset:])
		// A named encoding's decoder marks bad bytes with a well-formed U+FFFD.
		if r == 0 || (r == utf8.RuneError && (size == 1 || encodingName != "")) {
			return "", stopAt(Position{Line: 1 + bytes.Count(text[:offset], []byte("\n"))}, EncodingOption.errorf(
				`the file is not %s text; in Excel, save it as .xlsx or "CSV UTF-8", or name its encoding`, cmp.Or(encodingName, "UTF-8")))
		}
		offset += size
	}
	return string(text), nil
}
