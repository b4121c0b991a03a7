package tiers

import (
	"errors"
	"fmt"
	"strings"
)

// Every error of the model and its store is one of these kinds, by errors.Is.
var (
	ErrInvalid     = errors.New("invalid request")
	ErrNotFound    = errors.New("not found")
	ErrExists      = errors.New("already exists")
	ErrStale       = errors.New("stale version")
	ErrRefused     = errors.New("refused in the present state")
	ErrForbidden   = errors.New("forbidden to this role")
	ErrUnavailable = errors.New("etcd is unavailable")
	ErrNoSpace     = errors.New("etcd is nearly full")
)

// failure has a kind for programs, and a message for people that does not repeat it.
type failure struct {
	kind    error
	message string
}

// Fail returns an error of one of the kinds above.
func Fail(kind error, format string, args ...any) error {
	return &failure{kind, fmt.Sprintf(format, args...)}
}

func (f *failure) Error() string { return f.message }
func (f *failure) Unwrap() error { return f.kind }

// Fault is what is wrong with one field.
type Fault struct {
	Field, Message string
	// Line and Account place the fault in an import.
	Line    int32
	Account string
}

func (f Fault) String() string { return f.Field + ": " + f.Message }

// Faults is an ErrInvalid that names its fields.
type Faults []Fault

// Invalid returns the error for one field.
func Invalid(field, format string, args ...any) error {
	return Faults{{Field: field, Message: fmt.Sprintf(format, args...)}}
}

func (f Faults) Error() string { return JoinFaults(f, "; ") }
func (Faults) Unwrap() error   { return ErrInvalid }

// JoinFaults is the message of an error that lists the faults of a request or a file.
func JoinFaults[F fmt.Stringer](faults []F, separator string) string {
	texts := make([]string, len(faults))
	for i, fault := range faults {
		texts[i] = fault.String()
	}
	return strings.Join(texts, separator)
}

// CheckVersion refuses a write that expects another version of its record.
func CheckVersion(kind, name string, expected *int64, actual int64) error {
	if expected == nil || *expected == actual {
		return nil
	}
	return Fail(ErrStale, "%s %q is at version %d, not %d: it was changed since it was read; read it again, then retry", kind, name, actual, *expected)
}
