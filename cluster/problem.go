package cluster

import (
	"log/slog"
	"time"
)

// problemLog reports a task that keeps failing twice a minute, and its recovery once.
type problemLog struct {
	log    *slog.Logger
	what   string
	logged time.Time
}

func (p *problemLog) report(err error) {
	switch {
	case err != nil && time.Since(p.logged) > 30*time.Second:
		p.log.Warn(p.what, "error", err)
		p.logged = time.Now()
	case err == nil && !p.logged.IsZero():
		p.log.Info("recovered", "from", p.what)
		p.logged = time.Time{}
	}
}
