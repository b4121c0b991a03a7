package workbook

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

const (
	// MaxColumns is far past any sheet of contracts, and bounds the work on one row.
	MaxColumns = 1024

	// bytesPerElement turns the limit on bytes into one on XML elements.
	bytesPerElement = 32
	// Excel itself allows no more in a cell or in a number's format.
	maxCellBytes   = 32 << 10
	maxFormatBytes = 255
)

// ErrTooWide is the error for a row that has more than MaxColumns.
var ErrTooWide = fmt.Errorf("the row has more than %d columns; delete those that are not needed", MaxColumns)

var errTooLarge = errors.New("the workbook is too large once it is unzipped; copy the sheet into a workbook of its own, or save it as CSV")

func unreadable(cause error) error {
	return fmt.Errorf("the file is not an .xlsx workbook, or is damaged or has a password (%w); save it again as .xlsx or CSV", cause)
}

// checkedPart is one file in the workbook's archive. For a worksheet, it also
// holds what the XML says outside the rows, which must be known before they are read.
type checkedPart struct {
	file *zip.File
	// merges are in the order of their top rows.
	merges []merge
	// hiddenColumns are ranges of column numbers, with both ends included.
	hiddenColumns [][2]int
	hidesZeros    bool
}

// scan goes through a workbook's XML before the library builds anything from it.
// The library bounds the bytes that a workbook unzips to, but not what it builds
// from them, which can be a hundred times more.
type scan struct {
	elementsLeft int64
	part         *checkedPart
	// These count within the row and the shared text that are being read.
	cellsInRow, valuesInRow, textBytes int
	inRow, inSharedText                bool
}

func check(data []byte, maxUnzipped int64) (archive, error) {
	zipped, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, unreadable(err)
	}
	parts, s := archive{}, scan{elementsLeft: maxUnzipped / bytesPerElement}
	bytesLeft := uint64(maxUnzipped)
	for _, file := range zipped.File {
		// The zip package fails on a part that is longer than it says.
		if file.UncompressedSize64 > bytesLeft {
			return nil, errTooLarge
		}
		bytesLeft -= file.UncompressedSize64
		s.part = &checkedPart{file: file}
		if err := s.readPart(); err != nil {
			return nil, err
		}
		slices.SortFunc(s.part.merges, func(a, b merge) int { return cmp.Compare(a.top, b.top) })
		parts[partName(file.Name)] = s.part
	}
	return parts, nil
}

func (s *scan) readPart() error {
	decoder, content, err := openXML(s.part.file)
	if err != nil {
		return unreadable(err)
	}
	defer content.Close()
	for started := false; ; {
		token, err := decoder.Token()
		// A part that is no XML from its start, such as a picture, is never parsed.
		if errors.Is(err, io.EOF) || (err != nil && !started) {
			return nil
		} else if err != nil {
			return unreadable(err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			started = true
			if err := s.start(token); err != nil {
				return err
			}
		case xml.EndElement:
			s.inSharedText = s.inSharedText && token.Name.Local != "si"
			s.inRow = s.inRow && token.Name.Local != "row"
		case xml.CharData:
			s.textBytes += len(token)
			if s.inSharedText && s.textBytes > maxCellBytes {
				return fmt.Errorf("a cell holds more than %d KiB of text; shorten it", maxCellBytes>>10)
			}
		}
	}
}

func (s *scan) start(element xml.StartElement) error {
	switch element.Name.Local {
	case "row":
		s.cellsInRow, s.valuesInRow, s.inRow = 0, 0, true
	case "si":
		s.textBytes, s.inSharedText = 0, true
	case "c":
		if s.inRow {
			s.cellsInRow++
		}
	case "v":
		if s.inRow {
			s.valuesInRow++
		}
	case "sheetView":
		shown, err := strconv.ParseBool(attribute(element, "showZeros"))
		s.part.hidesZeros = err == nil && !shown
	case "col":
		if isHidden(attribute(element, "hidden"), attribute(element, "width")) {
			first, _ := strconv.Atoi(attribute(element, "min"))
			last, _ := strconv.Atoi(attribute(element, "max"))
			s.part.hiddenColumns = append(s.part.hiddenColumns, [2]int{first, last})
		}
	case "mergeCell":
		from, to, _ := strings.Cut(attribute(element, "ref"), ":")
		left, top, fromErr := excelize.CellNameToCoordinates(from)
		right, bottom, toErr := excelize.CellNameToCoordinates(cmp.Or(to, from))
		if err := cmp.Or(fromErr, toErr); err != nil {
			return unreadable(err)
		}
		s.part.merges = append(s.part.merges, merge{left: left, top: top, right: min(right, MaxColumns), bottom: bottom})
	}
	s.elementsLeft--
	if s.elementsLeft < 0 || s.valuesInRow > MaxColumns || s.cellsInRow > excelize.MaxColumns ||
		len(s.part.hiddenColumns) > excelize.MaxColumns || len(attribute(element, "formatCode")) > maxFormatBytes {
		return errTooLarge
	}
	return nil
}

// isHidden is true of a row or a column that is marked as hidden, or was dragged to no size.
func isHidden(mark, size string) bool {
	marked, _ := strconv.ParseBool(mark)
	points, err := strconv.ParseFloat(size, 64)
	return marked || (err == nil && points == 0)
}

func attribute(element xml.StartElement, name string) string {
	for _, attribute := range element.Attr {
		if attribute.Name.Local == name {
			return attribute.Value
		}
	}
	return ""
}
