package embedded

import (
	"log/slog"
	"maps"
	"slices"

	"go.uber.org/zap/zapcore"
)

// errorLog passes etcd's errors to rlsd's log. After a fatal one, such as a
// failed write to disk, etcd ends the process, and the logged line is all that says why.
type errorLog struct {
	log    *slog.Logger
	fields []zapcore.Field
}

func (errorLog) Enabled(level zapcore.Level) bool { return level >= zapcore.ErrorLevel }

func (l errorLog) With(fields []zapcore.Field) zapcore.Core {
	return errorLog{l.log, slices.Concat(l.fields, fields)}
}

func (l errorLog) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !l.Enabled(entry.Level) {
		return checked
	}
	return checked.AddCore(entry, l)
}

func (l errorLog) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	values := zapcore.NewMapObjectEncoder()
	for _, field := range slices.Concat(l.fields, fields) {
		field.AddTo(values)
	}
	attributes := []any{"cause", entry.Message}
	for _, name := range slices.Sorted(maps.Keys(values.Fields)) {
		attributes = append(attributes, name, values.Fields[name])
	}
	if entry.Level > zapcore.DPanicLevel {
		l.log.Error("the embedded etcd cannot go on, so rlsd stops", attributes...)
	} else {
		// etcd logs some harmless errors at every first start. An error that matters also fails a call, which is reported.
		l.log.Debug("the embedded etcd reports an error", attributes...)
	}
	return nil
}

func (errorLog) Sync() error { return nil }
