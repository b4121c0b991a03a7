package tiers

import (
	"errors"
	"fmt"
)

// Every error of the Store is one of these kinds, by errors.Is.
var (
	ErrInvalid     = errors.New("invalid request")
	ErrNotFound    = errors.New("not found")
	ErrExists      = errors.New("already exists")
	ErrStale       = errors.New("stale version")
	ErrRefused     = errors.New("refused in the present state")
	ErrForbidden   = errors.New("forbidden to this role")
	ErrUnavailable = errors.New("etcd is unavailable")
)

// failure has a kind for programs, and a message for people that does not repeat it.
type failure struct {
	kind    error
	message string
}

func fail(kind error, format string, args ...any) error {
	return &failure{kind, fmt.Sprintf(format, args...)}
}

func (f *failure) Error() string { return f.message }
func (f *failure) Unwrap() error { return f.kind }
