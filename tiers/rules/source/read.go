package source

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"example.com/rlsd/tiers/rules"
)

// notRules matches what else a directory of rules tends to hold: hidden files,
// which include a ConfigMap's own directories, editors' copies, and notes.
// Any other name is read, so that no limit is dropped for its file's extension.
var notRules = regexp.MustCompile(`(?i)^[.#]|~$|\.(bak|md|new|old|orig|swp|tmp|txt)$|^(readme|license)$`)

// ReadFiles reads files, and the rules files in and below directories, in order of name.
func ReadFiles(paths ...string) ([]rules.File, error) {
	r := fileReader{seen: map[string]bool{}, remaining: rules.MaxBytes}
	for _, path := range paths {
		if err := r.visit(path, true); err != nil {
			return nil, err
		}
	}
	return r.files, nil
}

type fileReader struct {
	files []rules.File
	// seen holds real paths, since links may lead to one file twice, or in a circle.
	seen map[string]bool
	// remaining is how many more bytes the files may have.
	remaining int64
}

func (r *fileReader) visit(path string, named bool) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		if r.seen[target] {
			return nil
		}
		r.seen[target] = true
	}
	switch {
	case info.IsDir():
		return r.directory(path)
	case info.Mode().IsRegular() || named:
		return r.file(path)
	}
	return nil
}

func (r *fileReader) directory(path string) error {
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if err == nil && !notRules.MatchString(entry.Name()) {
			err = r.visit(filepath.Join(path, entry.Name()), false)
		}
	}
	return err
}

func (r *fileReader) file(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, r.remaining+1))
	r.remaining -= int64(len(text))
	if r.remaining < 0 {
		return fmt.Errorf("%s: the rules are too large: the limit is %d MiB in all", path, rules.MaxBytes>>20)
	}
	r.files = append(r.files, rules.File{Name: path, Text: text})
	return err
}
