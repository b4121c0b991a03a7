package fileformat

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/tiers/rules"
)

// Bundle is one or more files that are checked and imported as one.
type Bundle struct {
	// Remarks are the warnings about its rules.
	Remarks []string

	files []*File
	// state has the records of all the files. Their lines are numbered on from one
	// file to the next, and offsets has the number before each file's first line.
	state   *adminv1.State
	offsets []int32
	// faults are those that show only once the files are together.
	faults Faults
}

// Join takes over the states of the files, so each file can be in one bundle only.
func Join(files ...*File) *Bundle {
	b := &Bundle{files: files, state: &adminv1.State{}}
	var offset int32
	var ruleFiles []rules.File
	for i, f := range files {
		b.offsets = append(b.offsets, offset)
		if len(files) > 1 {
			offset = shiftLines(f.State.ProtoReflect(), offset)
		}
		b.checkSettings(f, files[:i])
		proto.Merge(b.state, withoutAccounts(f.State))
		b.state.Accounts = append(b.state.Accounts, f.State.GetAccounts()...)
		if f.rules != "" {
			ruleFiles = append(ruleFiles, rules.File{Name: f.name, Text: []byte(f.rules)})
		}
	}
	b.addRules(ruleFiles)
	return b
}

// shiftLines adds an offset to every line in a message, and returns the highest that results.
func shiftLines(message protoreflect.Message, offset int32) (last int32) {
	last = offset
	for field, value := range message.Range {
		switch {
		case field.Name() == lineField:
			last = max(last, int32(value.Int())+offset)
			message.Set(field, protoreflect.ValueOfInt32(int32(value.Int())+offset))
		case isScalar(field):
		case field.IsList():
			for i := range value.List().Len() {
				last = max(last, shiftLines(value.List().Get(i).Message(), offset))
			}
		default:
			last = max(last, shiftLines(value.Message(), offset))
		}
	}
	return last
}

// checkSettings refuses a setting that two files give, since only their order would decide between them.
func (b *Bundle) checkSettings(f *File, earlier []*File) {
	for field := range f.State.GetSettings().ProtoReflect().Range {
		if i := slices.IndexFunc(earlier, func(other *File) bool { return other.State.GetSettings().ProtoReflect().Has(field) }); i >= 0 {
			b.faults.add(Fault{File: f.name, Field: string(field.Name()), Message: fmt.Sprintf("%s gives this setting too; give it once", earlier[i].name)})
		}
	}
}

// addRules loads the rule files here, so that a fault is reported on its own line of its own file.
// Each domain is then sent as an export would hold it.
func (b *Bundle) addRules(files []rules.File) {
	domains, err := rules.Load(files, rules.Options{})
	faults, _ := errors.AsType[rules.Faults](err)
	for _, fault := range faults {
		b.faults.add(Fault{File: fault.At.File, Position: Position{Line: fault.At.Line}, Message: fault.Message})
	}
	for _, domain := range domains {
		text, err := domain.Config.YAML()
		if err != nil {
			b.faults.add(Fault{File: domain.Config.At.File, Message: err.Error()})
		}
		b.state.Rules = append(b.state.Rules, &adminv1.DomainRules{Domain: domain.Name, Yaml: string(text)})
		for _, warning := range domain.Warnings {
			b.Remarks = append(b.Remarks, warning.String())
		}
	}
}

// describe tells the server how to read the lines of a request's state.
func (b *Bundle) describe(request *adminv1.ImportRequest) {
	if len(b.files) == 1 {
		request.Sheet = b.files[0].layout.describe()
		return
	}
	for i, f := range b.files {
		request.Files = append(request.Files, &adminv1.ImportFile{Name: f.name, LineOffset: b.offsets[i], Sheet: f.layout.describe()})
	}
}

// fileAt finds the file that has one of the bundle's lines, and gives the file's own number for that line.
func (b *Bundle) fileAt(line int32) (index int, ownLine int32) {
	index = max(sort.Search(len(b.offsets), func(i int) bool { return b.offsets[i] >= line })-1, 0)
	return index, line - b.offsets[index]
}

// allFaults joins the faults of reading with the problems that the server found, file by file.
func (b *Bundle) allFaults(found []*adminv1.Problem) (faults Faults) {
	byFile := make([][]*adminv1.Problem, len(b.files))
	for _, problem := range found {
		if problem.GetLine() == 0 && len(b.files) > 1 {
			faults.add(Fault{Field: problem.GetField(), Account: problem.GetAccount(), Message: problem.GetMessage()})
			continue
		}
		index, line := b.fileAt(problem.GetLine())
		own := proto.CloneOf(problem)
		own.Line = line
		byFile[index] = append(byFile[index], own)
	}
	for i, f := range b.files {
		faults.add(f.allFaults(byFile[i])...)
	}
	faults.add(b.faults...)
	return faults
}

func (b *Bundle) partRecords() int { return cmp.Or(b.files[0].partRecords, partRecords) }
