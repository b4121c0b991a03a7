package limitertest

import "example.com/rlsd/internal/meter"

// SetRoom starts again with no usage, in a table whose memory is bounded. It returns the table.
func (f *Fixture) SetRoom(room meter.Room) *meter.Table {
	f.table = meter.NewTable(room)
	return f.table
}
