// Package workbook checks an .xlsx file before the library that reads it builds anything.
//
// That library bounds the bytes that a workbook unzips to, but not what it builds
// from them, which can be a hundred times more. It also reads a formula that was
// never calculated as an empty cell.
package workbook

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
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

// ErrTooLarge is the error for a workbook past any of the limits.
var ErrTooLarge = errors.New("the workbook is too large once it is unzipped; copy the sheet into a workbook of its own, or save it as CSV")

// Unreadable is the error for a file that is no whole workbook.
func Unreadable(cause error) error {
	return fmt.Errorf("the file is not an .xlsx workbook, or is damaged or has a password (%w); save it again as .xlsx or CSV", cause)
}

// scan goes through a workbook's XML without keeping any of it.
type scan struct {
	elementsLeft int64
	// valuesInRow and textBytes are those of the row and the text that are being read.
	valuesInRow, textBytes int
	inSharedText           bool
	cell                   cellState
}

type cellState struct {
	name string
	// A formula for text may rightly give nothing.
	isText, hasFormula, hasValue, inValue bool
}

// Check refuses a workbook that would cost more to read than one that unzips to so many bytes should.
func Check(data []byte, maxUnzipped int64) error {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return Unreadable(err)
	}
	check := scan{elementsLeft: maxUnzipped / bytesPerElement}
	left := uint64(maxUnzipped)
	for _, part := range archive.File {
		// The zip package fails on a part that is longer than it says.
		if part.UncompressedSize64 > left {
			return ErrTooLarge
		}
		left -= part.UncompressedSize64
		if err := check.part(part); err != nil {
			return err
		}
	}
	return nil
}

func (c *scan) part(part *zip.File) error {
	content, err := part.Open()
	if err != nil {
		return Unreadable(err)
	}
	defer content.Close()
	decoder := xml.NewDecoder(content)
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	for started := false; ; {
		token, err := decoder.Token()
		// A part that is no XML from its start, such as a picture, is never parsed.
		if errors.Is(err, io.EOF) || (err != nil && !started) {
			return nil
		} else if err != nil {
			return Unreadable(err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			started, err = true, c.start(token)
		case xml.EndElement:
			err = c.end(token)
		case xml.CharData:
			c.cell.hasValue = c.cell.hasValue || c.cell.inValue
			if c.textBytes += len(token); c.textBytes > maxCellBytes && c.inSharedText {
				err = fmt.Errorf("a cell holds more than %d KiB of text; shorten it", maxCellBytes>>10)
			}
		}
		if err != nil {
			return err
		}
	}
}

func (c *scan) start(element xml.StartElement) error {
	switch element.Name.Local {
	case "row":
		c.valuesInRow = 0
	case "si":
		c.textBytes, c.inSharedText = 0, true
	case "c":
		c.cell = cellState{name: attribute(element, "r"), isText: attribute(element, "t") == "str"}
	case "f":
		c.cell.hasFormula = true
	case "v":
		c.valuesInRow++
		c.cell.inValue, c.cell.hasValue = true, c.cell.isText
	}
	if c.elementsLeft--; c.elementsLeft < 0 || c.valuesInRow > MaxColumns || len(attribute(element, "formatCode")) > maxFormatBytes {
		return ErrTooLarge
	}
	return nil
}

func (c *scan) end(element xml.EndElement) error {
	switch cell := c.cell; element.Name.Local {
	case "v":
		c.cell.inValue = false
	case "si":
		c.inSharedText = false
	case "c":
		c.cell = cellState{}
		// Read as empty, such a cell could make a contract run for ever.
		if cell.hasFormula && !cell.hasValue {
			return fmt.Errorf("the formula in cell %.12s has never been calculated; open the workbook in a spreadsheet and save it again", cell.name)
		}
	}
	return nil
}

func attribute(element xml.StartElement, name string) string {
	for _, attribute := range element.Attr {
		if attribute.Name.Local == name {
			return attribute.Value
		}
	}
	return ""
}
