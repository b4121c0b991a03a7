package logging

import (
	"log/slog"
	"sync"
	"time"
)

// remindEvery is how often a failure that goes on is logged again.
const remindEvery = 30 * time.Second

// FailureLog logs the failures of a task that is tried over and over: the first at
// once, then a reminder twice a minute, and the recovery once.
type FailureLog struct {
	log     *slog.Logger
	message string

	mu     sync.Mutex
	logged time.Time // zero while the task works
}

// NewFailureLog returns a FailureLog whose warnings say message.
func NewFailureLog(log *slog.Logger, message string) *FailureLog {
	return &FailureLog{log: log, message: message}
}

// Report takes the outcome of one attempt, which is nil for a success.
func (f *FailureLog) Report(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case err != nil && time.Since(f.logged) > remindEvery:
		f.log.Warn(f.message, "error", err)
		f.logged = time.Now()
	case err == nil && !f.logged.IsZero():
		f.log.Info("recovered", "from", f.message)
		f.logged = time.Time{}
	}
}
