// Package wait pauses and wakes background loops, which must end with their context.
package wait

import (
	"context"
	"time"
)

// Sleep pauses, and reports false if ctx ended first.
func Sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

// Every runs a task at once, and again after each pause, until ctx ends.
func Every(ctx context.Context, pause time.Duration, task func()) {
	for ctx.Err() == nil {
		task()
		Sleep(ctx, pause)
	}
}

// Wake signals the reader of a channel that has room for one signal. It never
// blocks, since a signal that is still unread stands for this one too.
func Wake(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
