package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"
)

// stage lets the test harness run outside a test. It has the methods of
// testing.TB that the harness calls; any other would panic.
type stage struct {
	testing.TB
	ctx      context.Context
	cleanups []func()
	failed   bool
}

// perform runs a script, ends everything that it started, and reports whether it got to its end.
func perform(ctx context.Context, script func(*stage)) (finished bool) {
	s, done := &stage{ctx: ctx}, make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			for _, cleanup := range slices.Backward(s.cleanups) {
				cleanup()
			}
		}()
		script(s)
		finished = true
	}()
	<-done
	return finished && !s.failed
}

func (s *stage) Helper()                  {}
func (s *stage) Name() string             { return "demo" }
func (s *stage) Context() context.Context { return s.ctx }
func (s *stage) Cleanup(cleanup func())   { s.cleanups = append(s.cleanups, cleanup) }
func (s *stage) Failed() bool             { return s.failed }
func (s *stage) FailNow()                 { runtime.Goexit() }
func (s *stage) Fatal(args ...any)        { s.Fatalf("%s", fmt.Sprint(args...)) }

func (s *stage) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

// Errorf is silent after Ctrl-C, which breaks whatever was under way.
func (s *stage) Errorf(format string, args ...any) {
	if s.ctx.Err() == nil {
		s.failed = true
		s.Logf(format, args...)
	}
}

func (s *stage) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	s.FailNow()
}

func (s *stage) TempDir() string {
	directory, err := os.MkdirTemp("", "rlsd-demo-")
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { os.RemoveAll(directory) })
	return directory
}
