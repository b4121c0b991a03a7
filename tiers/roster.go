package tiers

import (
	"bytes"
	"iter"
	"slices"
	"strings"
)

const maxSheetEntries = 256

// roster holds the accounts in order of id, on sheets that its clones share
// until one is written. Each sheet also keeps its ids as one text, so that a
// search skips most sheets without touching their scattered entries.
type roster struct {
	sheets []*sheet
	count  int
	// generation tells the sheets made since the last clone, which nobody else has.
	generation int
}

// sheet is never empty.
type sheet struct {
	entries []entry
	// folded has the ids in lower case, in any order, a line each. Clones
	// may share it, because it is only appended to.
	folded     []byte
	generation int
}

// clone returns a roster that is only to be read.
func (r *roster) clone() *roster {
	r.generation++
	return &roster{sheets: slices.Clone(r.sheets), count: r.count}
}

// locate says where an id is, or belongs.
func (r *roster) locate(id string) (sheetIndex, row int, found bool) {
	if r.count == 0 {
		return 0, 0, false
	}
	sheetIndex, _ = slices.BinarySearchFunc(r.sheets[:len(r.sheets)-1], id, func(s *sheet, id string) int {
		return strings.Compare(s.entries[len(s.entries)-1].id(), id)
	})
	row, found = slices.BinarySearchFunc(r.sheets[sheetIndex].entries, id, func(e entry, id string) int {
		return strings.Compare(e.id(), id)
	})
	return sheetIndex, row, found
}

func (r *roster) get(id string) entry {
	if index, row, found := r.locate(id); found {
		return r.sheets[index].entries[row]
	}
	return ""
}

// set stores an entry, or deletes the id if it is zero, and returns the old one.
func (r *roster) set(id string, next entry) (old entry) {
	index, row, found := r.locate(id)
	switch {
	case found:
		s := r.writable(index)
		old, s.entries[row] = s.entries[row], next
		if next == "" {
			r.count--
			r.rewrite(index, slices.Delete(s.entries, row, row+1))
		}
	case next != "":
		r.insert(index, row, next)
		r.count++
	}
	return old
}

func (r *roster) insert(index, row int, next entry) {
	// Ids that come in order, as from etcd, fill each sheet and start another.
	if r.count == 0 || row == maxSheetEntries {
		r.sheets = append(r.sheets, r.newSheet([]entry{next}))
		return
	}
	s := r.writable(index)
	s.entries = slices.Insert(s.entries, row, next)
	s.folded = appendFolded(s.folded, next)
	if len(s.entries) == maxSheetEntries {
		r.rewrite(index, s.entries) // to shed spare capacity
	} else if len(s.entries) > maxSheetEntries {
		r.rewrite(index, s.entries[:maxSheetEntries/2], s.entries[maxSheetEntries/2:])
	}
}

func (r *roster) writable(index int) *sheet {
	if s := r.sheets[index]; s.generation != r.generation {
		r.sheets[index] = &sheet{slices.Clone(s.entries), s.folded, r.generation}
	}
	return r.sheets[index]
}

// rewrite replaces a sheet with one for each run that is not empty.
func (r *roster) rewrite(index int, runs ...[]entry) {
	runs = slices.DeleteFunc(runs, func(run []entry) bool { return len(run) == 0 })
	r.sheets = slices.Replace(r.sheets, index, index+1, mapSlice(runs, r.newSheet)...)
}

func (r *roster) newSheet(entries []entry) *sheet {
	var folded []byte
	for _, e := range entries {
		folded = appendFolded(folded, e)
	}
	return &sheet{slices.Clone(entries), slices.Clone(folded), r.generation}
}

func appendFolded(folded []byte, e entry) []byte {
	return append(append(folded, strings.ToLower(e.id())...), '\n')
}

// all is an iterator.
func (r *roster) all(yield func(entry) bool) {
	r.search("", "")(yield)
}

// search yields the accounts, from an id on, whose ids contain text in any case.
func (r *roster) search(from, text string) iter.Seq[entry] {
	text = strings.ToLower(text)
	return func(yield func(entry) bool) {
		first, row, _ := r.locate(from)
		for _, s := range r.sheets[first:] {
			if bytes.Contains(s.folded, []byte(text)) {
				for _, e := range s.entries[row:] {
					if (text == "" || strings.Contains(strings.ToLower(e.id()), text)) && !yield(e) {
						return
					}
				}
			}
			row = 0
		}
	}
}
