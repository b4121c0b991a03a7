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

// NextBeat is the time until the clock next shows a whole number of periods.
//
// Waking an idle process costs more than most background tasks do. Loops that pause
// until their next beat wake together, if their periods are multiples of each other.
func NextBeat(period time.Duration) time.Duration {
	return period - time.Duration(time.Now().UnixNano())%period
}

// Every runs a task at once, and again on each later beat of a period, until ctx ends.
func Every(ctx context.Context, period time.Duration, task func()) {
	for ctx.Err() == nil {
		task()
		Sleep(ctx, NextBeat(period))
	}
}

// StoppedTimer returns a timer that runs a task only once it has been Reset.
func StoppedTimer(task func()) *time.Timer {
	timer := time.AfterFunc(time.Hour, task)
	timer.Stop()
	return timer
}

// Wake signals the reader of a channel that has room for one signal. It never
// blocks, since a signal that is still unread stands for this one too.
func Wake(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
