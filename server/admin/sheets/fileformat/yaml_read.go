package fileformat

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The YAML library holds a whole document at a time, in about 30 times its size.
const maxDocumentBytes = 128 << 20

var (
	yamlErrorLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	// misplacedSpace matches a no-break space in a line's indent, or after its key.
	misplacedSpace = regexp.MustCompile(`(?m)^[ -]*(\w+:)?[\x{a0}\x{202f}\x{3000}]`)
	errCutExport   = fmt.Errorf("the file is an export that was cut short, since its last line, %q, is missing; export or copy it again", exportEnd)
)

func (r *treeReader) readYAML(text string) error {
	if isCutExport(text) {
		return stopAt(Position{}, errCutExport)
	}
	for document := range strings.SplitSeq(text, "\n---") {
		if len(document) > maxDocumentBytes {
			return stopAt(Position{}, fmt.Errorf(`a YAML document may be up to %d MiB; divide it with lines of "---", or use JSON or CSV`, maxDocumentBytes>>20))
		}
	}
	// The library reads YAML 1.2, but refuses a document that says it is.
	text = strings.ReplaceAll("\n"+text, "\n%YAML 1.2", "\n%YAML 1.1")[1:]
	decoder := yaml.NewDecoder(strings.NewReader(text))
	// With pruning, a file that was emptied by mistake would end every term.
	result := error(stopAt(Position{}, errors.New(`the file holds no records; if that is meant, write "accounts: []"`)))
	for !r.Faults.full() {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return yamlFault(err)
		}
		if root := document.Content[0]; root.Tag != "!!null" {
			result = r.readState(root)
			if result != nil {
				break
			}
		}
	}
	return result
}

// findNoBreakSpace explains a file that was copied from a web page. YAML takes such a
// space for text, so the fault that follows from it shows up on some other line.
func findNoBreakSpace(text string) error {
	found := misplacedSpace.FindStringIndex(text)
	if found == nil {
		return nil
	}
	return stopAt(Position{Line: 1 + strings.Count(text[:found[0]], "\n")}, errors.New("the line has a no-break space, which YAML does not take for a space; type a plain one in its place"))
}

// isCutExport goes by the comments around an export, since YAML that is cut at
// the end of a line is still YAML.
func isCutExport(text string) bool {
	var open int
	for line := range strings.Lines(text) {
		switch strings.TrimRight(line, "\r\n ") {
		case exportStart:
			open++
		case exportEnd:
			open--
		}
	}
	return open > 0 || strings.HasPrefix(exportStart, strings.TrimSpace(text))
}

func yamlFault(err error) Faults {
	var at Position
	message := err.Error()
	if match := yamlErrorLine.FindStringSubmatch(message); match != nil {
		at.Line, message = number(match[1]), message[len(match[0]):]
	}
	return stopAt(at, fmt.Errorf("not valid YAML here or just below: %.200s; indent with spaces, and quote text that has punctuation", message))
}
