package source

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/rlsd/internal/wait"
	"example.com/rlsd/tiers/rules"
)

// The files are read again and again, not watched. That sees a write, a rename
// and a swapped link alike, on any file system. Large files are read less often.
const (
	rereadEvery       = 250 * time.Millisecond
	rereadDelayPerMiB = 150 * time.Millisecond
)

// Files follows a directory of rules, or one file.
type Files struct {
	publisher
	path string
	// tried is the last reading that was loaded or refused, and err the reason for a refusal.
	tried reading
	err   error
}

// reading is what the files held at one moment.
type reading struct {
	files []rules.File
	err   error
}

// OpenFiles loads the rules at path. Unlike a later load, this one must succeed.
func OpenFiles(path string, config Config) (*Files, error) {
	f := &Files{publisher: newPublisher(config, rules.Files), path: path}
	return f, f.load(f.read())
}

// Run reloads the files whenever they change, until ctx ends.
func (f *Files) Run(ctx context.Context) error {
	for last := f.tried; wait.Sleep(ctx, last.pause()); {
		// A change is loaded once two readings agree, since half of a file that is being written may be valid too.
		current := f.read()
		if current.equal(last) && !current.equal(f.tried) {
			f.err = f.load(current)
			if f.err != nil {
				f.fail(f.err)
			}
		}
		f.failures.Report(f.err)
		last = current
	}
	return nil
}

func (f *Files) read() reading {
	files, err := ReadFiles(f.path)
	return reading{files, err}
}

func (f *Files) load(r reading) error {
	f.tried = r
	if r.err != nil {
		return r.err
	}
	domains, err := rules.Load(r.files, f.Options)
	if err != nil {
		return f.concealed(err)
	}
	if len(domains) == 0 {
		f.Log.Warn("there are no rules files", "path", f.path)
	}
	f.publish(domains)
	return nil
}

func (r reading) equal(other reading) bool {
	return fmt.Sprint(r.err) == fmt.Sprint(other.err) &&
		slices.EqualFunc(r.files, other.files, func(a, b rules.File) bool { return a.Name == b.Name && bytes.Equal(a.Text, b.Text) })
}

func (r reading) pause() time.Duration {
	var size int
	for _, file := range r.files {
		size += len(file.Text)
	}
	return rereadEvery + time.Duration(size>>20)*rereadDelayPerMiB
}
