package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// output prints a command's result as a table, or as JSON with -o json.
type output struct {
	cmd    *cobra.Command
	format choice
}

// bind gives -o to a command and those below it.
func (o *output) bind(cmd *cobra.Command) {
	o.cmd = cmd
	o.format = choice{value: "table", allowed: []string{"table", "json"}}
	o.format.bind(cmd, "output", "o", "output `format`")
}

func (o *output) print(result any, asTable func(*table)) error {
	if o.format.value == "json" {
		return o.printJSON(result)
	}
	t := table{tabwriter.NewWriter(o.cmd.OutOrStdout(), 0, 0, 2, ' ', 0)}
	asTable(&t)
	return t.Flush()
}

func (o *output) printJSON(result any) error {
	if message, ok := result.(proto.Message); ok {
		raw, err := protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(message)
		if err != nil {
			return err
		}
		// Indenting it again below undoes protojson's deliberately unstable spacing.
		result = json.RawMessage(raw)
	}
	text, err := json.MarshalIndent(result, "", "  ")
	if err != nil {
		return err
	}
	// JSON escapes only the ASCII controls, and terminals obey others too.
	var safe strings.Builder
	for _, r := range string(text) {
		if r == '\n' || !steersTerminal(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err = fmt.Fprintln(o.cmd.OutOrStdout(), safe.String())
	return err
}

// remark tells the person something without disturbing a script that reads
// standard output.
func (o *output) remark(format string, args ...any) {
	fmt.Fprintln(o.cmd.ErrOrStderr(), printable(fmt.Sprintf(format, args...)))
}

// table aligns rows of cells. All text passes through printable.
type table struct{ *tabwriter.Writer }

// cells is several cells given to row as one argument.
type cells []any

func (t *table) row(values ...any) {
	var texts []string
	for _, value := range values {
		several, ok := value.(cells)
		if !ok {
			several = cells{value}
		}
		for _, cell := range several {
			texts = append(texts, cmp.Or(printable(fmt.Sprint(cell)), "-"))
		}
	}
	fmt.Fprintln(t, strings.Join(texts, "\t"))
}

// section starts another table below the last.
func (t *table) section(headings ...any) {
	t.line("")
	t.row(headings...)
}

// line prints a sentence, and ends the alignment of the rows above it.
func (t *table) line(format string, args ...any) {
	fmt.Fprintln(t, printable(fmt.Sprintf(format, args...)))
}

func steersTerminal(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// printable spells out whatever could move the cursor or reorder a line.
func printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if steersTerminal(r) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

// printableLines is printable for a message of several lines.
func printableLines(text string) string {
	lines := strings.Split(strings.ReplaceAll(strings.TrimSpace(text), "\n\t", "\n  "), "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n")
}
