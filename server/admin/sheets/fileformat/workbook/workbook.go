// Package workbook reads an .xlsx file as a spreadsheet shows it. A cell's stored
// value is only part of that: its merge, its formula and its number format also
// bear on what it means, and a row or a column may be hidden.
//
// The excelize library formats the cells. It reports the rest only after loading
// a whole worksheet into memory, so this package reads that from the XML itself.
package workbook

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/xuri/excelize/v2"
)

const (
	maxWorksheets = 200
	// cellBytesFactor turns the limit on unzipped bytes into one on the bytes of all the cells that are read.
	cellBytesFactor = 4
)

// Book is an open workbook.
type Book struct {
	Sheets []*Sheet
	// From1904 is set if day numbers count from 1904 instead of 1900.
	From1904 bool

	formatter *excelize.File
	styles    []style
	// uncalculated is set if the program that wrote the file left its formulas
	// for a spreadsheet to work out. Their stored results are then placeholders.
	uncalculated bool
	// budget counts cells and their bytes. A few bytes of a workbook can stand for
	// thousands of empty cells, or for a long text that many cells share.
	budget int64
}

// Sheet is one worksheet.
type Sheet struct {
	Name    string
	Visible bool
	book    *Book
	part    *checkedPart
}

// Open refuses a workbook that would cost more to read than one that unzips to maxUnzipped bytes should.
func Open(data []byte, maxUnzipped int64) (*Book, error) {
	parts, err := check(data, maxUnzipped)
	if err != nil {
		return nil, err
	}
	// With equal limits the library keeps every part in memory, so it has no temporary file to close.
	formatter, err := excelize.OpenReader(bytes.NewReader(data), excelize.Options{UnzipSizeLimit: maxUnzipped, UnzipXMLSizeLimit: maxUnzipped})
	if err != nil {
		return nil, unreadable(err)
	}
	if err := nameLanguageOfDates(formatter); err != nil {
		return nil, unreadable(err)
	}
	book := &Book{formatter: formatter, budget: cellBytesFactor * maxUnzipped}
	if err := book.readContents(parts); err != nil {
		return nil, unreadable(err)
	}
	if len(book.Sheets) > maxWorksheets {
		return nil, fmt.Errorf("the workbook has more than %d sheets; copy the one to import into a workbook of its own", maxWorksheets)
	}
	return book, nil
}

type contentsXML struct {
	Properties struct {
		From1904 bool `xml:"date1904,attr"`
	} `xml:"workbookPr"`
	Sheets []struct {
		Name  string `xml:"name,attr"`
		State string `xml:"state,attr"`
		Link  string `xml:"id,attr"`
	} `xml:"sheets>sheet"`
	Calculation struct {
		OnLoad    bool  `xml:"fullCalcOnLoad,attr"`
		Completed *bool `xml:"calcCompleted,attr"`
	} `xml:"calcPr"`
}

func (b *Book) readContents(parts archive) error {
	root, err := parts.links("")
	if err != nil {
		return err
	}
	var contents contentsXML
	if err := parts.decode(root["officeDocument"], &contents); err != nil {
		return err
	}
	links, err := parts.links(root["officeDocument"])
	if err != nil {
		return err
	}
	b.From1904 = contents.Properties.From1904
	b.uncalculated = contents.Calculation.OnLoad || (contents.Calculation.Completed != nil && !*contents.Calculation.Completed)
	for _, listed := range contents.Sheets {
		if part := parts[links[listed.Link]]; part != nil {
			b.Sheets = append(b.Sheets, &Sheet{Name: listed.Name, Visible: listed.State == "" || listed.State == "visible", book: b, part: part})
		}
	}
	if parts[links["styles"]] == nil {
		return nil
	}
	var styles stylesXML
	err = parts.decode(links["styles"], &styles)
	b.styles = styles.list()
	return err
}

// archive holds a workbook's parts by partName.
type archive map[string]*checkedPart

// partName allows for the programs that zip with backslashes, or spell a link in another case.
func partName(name string) string {
	return strings.ToLower(strings.TrimPrefix(strings.ReplaceAll(name, `\`, "/"), "/"))
}

// links gives the parts that a part refers to, both by each link's id and by its kind, such as "styles".
func (a archive) links(from string) (map[string]string, error) {
	var listed struct {
		Links []struct {
			ID     string `xml:"Id,attr"`
			Type   string `xml:"Type,attr"`
			Target string `xml:"Target,attr"`
		} `xml:"Relationship"`
	}
	directory, name := path.Split(from)
	err := a.decode(directory+"_rels/"+name+".rels", &listed)
	links := map[string]string{}
	for _, link := range listed.Links {
		target := link.Target
		if !strings.HasPrefix(target, "/") {
			target = path.Join(directory, target)
		}
		links[link.ID], links[path.Base(link.Type)] = partName(target), partName(target)
	}
	return links, err
}

func (a archive) decode(name string, into any) error {
	if a[name] == nil {
		return errors.New("a part is missing")
	}
	decoder, content, err := openXML(a[name].file)
	if err != nil {
		return err
	}
	defer content.Close()
	return decoder.Decode(into)
}

func openXML(file *zip.File) (*xml.Decoder, io.Closer, error) {
	content, err := file.Open()
	if err != nil {
		return nil, nil, err
	}
	decoder := xml.NewDecoder(content)
	// Text is taken from the library, and all that is read here is ASCII.
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	return decoder, content, nil
}
