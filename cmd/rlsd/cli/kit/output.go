package kit

import (
	"bufio"
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

// Output prints a command's result as a table, or as JSON with -o json.
type Output struct {
	Cmd    *cobra.Command
	format Choice
}

// Bind gives -o to a command and those below it. The command itself must print any further formats.
func (o *Output) Bind(cmd *cobra.Command, further ...string) {
	o.Cmd = cmd
	o.format = Choice{Value: "table", Allowed: append([]string{"table", "json"}, further...)}
	o.format.Bind(cmd, "output", "o", "output `format`")
}

// Format is the value of -o.
func (o *Output) Format() string { return o.format.Value }

// WantsJSON reports whether -o json was given.
func (o *Output) WantsJSON() bool { return o.format.Value == "json" }

// Print prints the result in the chosen format.
func (o *Output) Print(result any, asTable func(*Table)) error {
	if o.WantsJSON() {
		return o.PrintJSON(result)
	}
	// A tabwriter writes each cell and each gap by itself, which would be a system call for each.
	out := bufio.NewWriter(o.Cmd.OutOrStdout())
	t := Table{tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)}
	asTable(&t)
	return cmp.Or(t.Flush(), out.Flush())
}

// Remark tells the person something without disturbing a script that reads
// standard output.
func (o *Output) Remark(format string, args ...any) {
	fmt.Fprintln(o.Cmd.ErrOrStderr(), printable(fmt.Sprintf(format, args...)))
}

// Table aligns rows of cells. All text passes through printable.
type Table struct{ *tabwriter.Writer }

// Cells is several cells given to row as one argument.
type Cells []any

func (t *Table) Row(values ...any) {
	var texts []string
	for _, value := range values {
		several, ok := value.(Cells)
		if !ok {
			several = Cells{value}
		}
		for _, cell := range several {
			texts = append(texts, cmp.Or(printable(fmt.Sprint(cell)), "-"))
		}
	}
	fmt.Fprintln(t, strings.Join(texts, "\t"))
}

// Section starts another table below the last.
func (t *Table) Section(headings ...any) {
	t.Line("")
	t.Row(headings...)
}

// Line prints a sentence, and ends the alignment of the rows above it.
func (t *Table) Line(format string, args ...any) {
	fmt.Fprintln(t, printable(fmt.Sprintf(format, args...)))
}

// escapeSteering replaces whatever could move the cursor or reorder a line.
func escapeSteering(text string, escape func(rune) string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, steers) {
		return text
	}
	var safe strings.Builder
	safe.Grow(len(text))
	for _, r := range text {
		if steers(r) {
			safe.WriteString(escape(r))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func steers(r rune) bool {
	return (r < ' ' || r > '~') && unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// printable spells out what escapeSteering finds, as Go would.
func printable(text string) string {
	return escapeSteering(text, func(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") })
}

// PrintableLines is printable for a message of several lines.
func PrintableLines(text string) string {
	lines := strings.Split(strings.ReplaceAll(strings.TrimSpace(text), "\n\t", "\n  "), "\n")
	for i, line := range lines {
		lines[i] = printable(line)
	}
	return strings.Join(lines, "\n")
}

// ExitError ends a command with an exit status other than the usual 1.
type ExitError struct {
	Status  int
	Message string
}

func (e ExitError) Error() string { return e.Message }
