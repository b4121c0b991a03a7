package rules

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"example.com/rlsd/tiers"
)

// maxFaults keeps the answer to a file that is wrong throughout short.
const maxFaults = 20

// Position is a place in a file, or the name of an xDS resource. Line is 0 where it is unknown.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Fault is one thing that is wrong with some rules.
type Fault struct {
	At      Position
	Message string
}

func (f Fault) String() string {
	if f.At == (Position{}) {
		return f.Message
	}
	return f.At.String() + ": " + f.Message
}

// Faults is the error for rules that cannot be loaded. It holds the first 20.
type Faults []Fault

func (f Faults) Error() string { return tiers.JoinFaults(f, "\n") }

func (f *Faults) add(at Position, format string, args ...any) {
	if !f.full() {
		*f = append(*f, Fault{at, fmt.Sprintf(format, args...)})
	}
}

func (f Faults) full() bool { return len(f) >= maxFaults }

// Text that was copied from a web page or a chat often has characters that look like
// a space, or like nothing. YAML reads them as part of a word, and then reports some
// other mistake on some other line.

// isBlank reports whether a character is white space, or has no width.
func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }

func isOddBlank(r rune) bool { return r >= utf8.RuneSelf && isBlank(r) }

func nameBlank(r rune) string {
	if r == '\u00a0' || r == '\u202f' {
		return fmt.Sprintf("a no-break space (%U)", r)
	}
	return fmt.Sprintf("an invisible character (%U)", r)
}

// oddBlanks names the lines of a file that have such a character before any quotation or comment.
func oddBlanks(file File) (faults Faults) {
	at := Position{File: file.Name}
	for line := range bytes.Lines(bytes.TrimPrefix(file.Text, []byte("\ufeff"))) {
		at.Line++
		if end := bytes.IndexAny(line, `#"'`); end >= 0 {
			line = line[:end]
		}
		if i := bytes.IndexFunc(line, isOddBlank); i >= 0 {
			r, _ := utf8.DecodeRune(line[i:])
			faults.add(at, "column %d has %s, which YAML does not take for a space; type an ordinary one", utf8.RuneCount(line[:i])+1, nameBlank(r))
		}
	}
	return faults
}

// warnOfOddBlanks warns of a key or a value that has an odd blank. That is valid, but no gateway is
// likely to send it.
func (b *builder) warnOfOddBlanks(at Position, texts ...string) {
	for _, text := range texts {
		if i := strings.IndexFunc(text, isOddBlank); i >= 0 {
			r, _ := utf8.DecodeRuneInString(text[i:])
			b.domain.Warnings.add(at, "%.80q has %s, so it matches only text that has one too", text, nameBlank(r))
		}
	}
}
