package importexport

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	"example.com/rlsd/server/admin/sheets/fileformat"
)

const (
	standardInput = "-"
	// maxFiles keeps the list of their names well within one request.
	maxFiles = 20_000
	// maxNamesInAudit is how many of the arguments the audit trail shows.
	maxNamesInAudit = 5
)

// fileList is the files that the arguments name, each once, with those of a directory in order of name.
type fileList struct {
	names []string
	// seen holds the real path of each file and directory, so that a link adds nothing twice.
	seen  map[string]bool
	bytes int64
}

func (l *fileList) add(name string, inDirectory bool) error {
	if name == standardInput && !inDirectory {
		l.names = append(l.names, name)
		return nil
	}
	info, err := os.Stat(name)
	if err != nil {
		return err
	}
	// A pipe, such as that of <(command), has no real path.
	resolved, _ := filepath.EvalSymlinks(name)
	resolved, _ = filepath.Abs(cmp.Or(resolved, name))
	if l.seen[resolved] || (inDirectory && !info.IsDir() && !fileformat.HasKnownExtension(name)) {
		return nil
	}
	l.seen[resolved] = true
	if !info.IsDir() {
		l.names, l.bytes = append(l.names, name), l.bytes+info.Size()
		if len(l.names) > maxFiles || l.bytes > fileformat.MaxFileBytes {
			return fmt.Errorf("one import takes up to %d files and %d MiB; split it and import each part", maxFiles, fileformat.MaxFileBytes>>20)
		}
		return nil
	}
	entries, err := os.ReadDir(name)
	for _, entry := range entries {
		// Excel keeps a lock file that starts with ~$ beside each open workbook.
		if err == nil && !strings.HasPrefix(entry.Name(), ".") && !strings.HasPrefix(entry.Name(), "~$") {
			err = l.add(filepath.Join(name, entry.Name()), true)
		}
	}
	return err
}

// readFiles goes on past a file that cannot be read, so that one report has the faults of all.
func readFiles(c *kit.AdminClient, args []string, options fileformat.Options) (*fileformat.Bundle, error) {
	list := fileList{seen: map[string]bool{}}
	for _, name := range args {
		if err := list.add(name, false); err != nil {
			return nil, err
		}
	}
	if len(list.names) == 0 {
		return nil, fmt.Errorf("nothing was imported: the input is empty, as there is no YAML, JSON, CSV or .xlsx file in %s", strings.Join(args, ", "))
	}
	isSeveral := len(list.names) > 1
	for i := range options.Columns {
		options.Columns[i].IfPresent = isSeveral
	}
	var files []*fileformat.File
	var faults fileformat.Faults
	for _, name := range list.names {
		file, err := readFile(name, c.Cmd.InOrStdin(), options)
		if unreadable, ok := errors.AsType[fileformat.Faults](err); ok {
			faults = append(faults, unreadable...)
			continue
		} else if err != nil {
			return nil, err
		}
		for _, remark := range file.Remarks {
			if isSeveral {
				remark = name + ": " + remark
			}
			c.Remark("%s", remark)
		}
		files, faults = append(files, file), append(faults, file.Faults...)
		if len(faults) >= fileformat.MaxFaults {
			break
		}
	}
	// The server would miss the records of a file that was not read, and report faults that are none.
	if len(files) < len(list.names) {
		return nil, faults[:min(len(faults), fileformat.MaxFaults)]
	}
	bundle := fileformat.Join(files...)
	for _, remark := range bundle.Remarks {
		c.Remark("%s", remark)
	}
	return bundle, nil
}

func readFile(name string, stdin io.Reader, options fileformat.Options) (*fileformat.File, error) {
	options.Name, options.Format = strings.ToValidUTF8(name, "?"), cmp.Or(options.Format, fileformat.FormatOf(name))
	if name == standardInput {
		return fileformat.Read(stdin, options)
	}
	source, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	return fileformat.Read(source, options)
}

// nameInAudit leaves out the directories above the files, which mean nothing on another machine.
func nameInAudit(args []string) string {
	var names []string
	for _, name := range slices.DeleteFunc(slices.Clone(args), func(name string) bool { return name == standardInput }) {
		names = append(names, strings.ToValidUTF8(filepath.Base(name), "?"))
	}
	if len(names) > maxNamesInAudit {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamesInAudit], ", "), len(names)-maxNamesInAudit)
	}
	return strings.Join(names, ", ")
}
