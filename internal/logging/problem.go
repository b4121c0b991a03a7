package logging

import (
	"log/slog"
	"sync"
	"time"
)

// remindEvery is how often a problem that goes on is logged again.
const remindEvery = 30 * time.Second

// Problem logs the failures of a task that is tried over and over: the first at
// once, then a reminder twice a minute, and the recovery once.
type Problem struct {
	log     *slog.Logger
	message string

	mu     sync.Mutex
	logged time.Time // zero while the task works
}

// NewProblem returns a Problem whose warnings say message.
func NewProblem(log *slog.Logger, message string) *Problem {
	return &Problem{log: log, message: message}
}

// Report takes the outcome of one attempt, which is nil for a success.
func (p *Problem) Report(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case err != nil && time.Since(p.logged) > remindEvery:
		p.log.Warn(p.message, "error", err)
		p.logged = time.Now()
	case err == nil && !p.logged.IsZero():
		p.log.Info("recovered", "from", p.message)
		p.logged = time.Time{}
	}
}
