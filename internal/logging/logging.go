// Package logging makes the server's log: structured, and limited for each
// message, so that no fault or client can flood it.
package logging

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	burst       = 20
	refillEvery = 10 * time.Second
)

// New returns a logger. format is text or json, and level one of slog's names.
func New(out io.Writer, format, level string) (*slog.Logger, error) {
	var least slog.Level
	if least.UnmarshalText([]byte(level)) != nil {
		return nil, fmt.Errorf("unknown log level %q; use debug, info, warn or error", level)
	}
	options := &slog.HandlerOptions{Level: least}
	switch format {
	case "text":
		return slog.New(limited{slog.NewTextHandler(out, options), &sync.Map{}}), nil
	case "json":
		return slog.New(limited{slog.NewJSONHandler(out, options), &sync.Map{}}), nil
	}
	return nil, fmt.Errorf("unknown log format %q; use text or json", format)
}

// limited gives each message its own budget. Messages are constants; what varies goes in attributes.
type limited struct {
	slog.Handler
	budgets *sync.Map // of *budget, by message
}

type budget struct {
	mu      sync.Mutex
	limiter *rate.Limiter
	dropped int
}

func (l limited) Handle(ctx context.Context, record slog.Record) error {
	stored, _ := l.budgets.LoadOrStore(record.Message, &budget{limiter: rate.NewLimiter(rate.Every(refillEvery), burst)})
	b := stored.(*budget)
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.limiter.AllowN(record.Time, 1) {
		b.dropped++
		return nil
	}
	if b.dropped > 0 {
		record.AddAttrs(slog.Int("dropped_like_this", b.dropped))
		b.dropped = 0
	}
	return l.Handler.Handle(ctx, record)
}

func (l limited) WithAttrs(attrs []slog.Attr) slog.Handler {
	return limited{l.Handler.WithAttrs(attrs), l.budgets}
}

func (l limited) WithGroup(name string) slog.Handler {
	return limited{l.Handler.WithGroup(name), l.budgets}
}
