package bench

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"golang.org/x/net/http2"
)

// receive reads answers until the connection fails or closes. Each time it has
// used up what arrived, it reports how many calls that ended.
func (c *conn) receive(ended func(calls int64) error) error {
	for {
		before := c.tally.calls()
		for more := true; more; more = c.in.Buffered() > 0 {
			if err := c.readFrame(); err != nil {
				return err
			}
		}
		if err := cmp.Or(ended(c.tally.calls()-before), c.flush()); err != nil {
			return err
		}
	}
}

func (c *conn) readFrame() error {
	frame, err := c.framer.ReadFrame()
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch f := frame.(type) {
	case *http2.HeadersFrame:
		c.grpcStatus, c.ending = "", f.StreamEnded()
		return c.readHeaders(f.StreamID, f.HeaderBlockFragment(), f.HeadersEnded())
	case *http2.ContinuationFrame:
		return c.readHeaders(f.StreamID, f.HeaderBlockFragment(), f.HeadersEnded())
	case *http2.DataFrame:
		return c.readData(f)
	case *http2.RSTStreamFrame:
		c.end(f.StreamID, false)
	case *http2.WindowUpdateFrame:
		if f.StreamID == 0 {
			c.sendWindow += int(f.Increment)
		}
	case *http2.SettingsFrame:
		if limit, ok := f.Value(http2.SettingMaxConcurrentStreams); ok {
			c.streamLimit = int(min(limit, maxStreams))
		}
		if !f.IsAck() {
			return c.framer.WriteSettingsAck()
		}
	case *http2.PingFrame:
		if !f.IsAck() {
			return c.framer.WritePing(true, f.Data)
		}
	case *http2.GoAwayFrame:
		return fmt.Errorf("the server is closing the connection: %v %q", f.ErrCode, f.DebugData())
	}
	return nil
}

func (c *conn) readHeaders(stream uint32, fragment []byte, last bool) error {
	if _, err := c.decoder.Write(fragment); err != nil || !last {
		return err
	}
	if c.ending {
		c.end(stream, c.grpcStatus == "0")
	}
	return c.decoder.Close()
}

func (c *conn) readData(f *http2.DataFrame) error {
	if call, ok := c.open[f.StreamID]; ok {
		data := f.Data()
		if call.partial != nil {
			data = slices.Concat(call.partial, data)
		}
		if len(data) >= messagePrefix && len(data)-messagePrefix >= int(binary.BigEndian.Uint32(data[1:])) {
			call.counts, call.partial = c.protocol.count(data[messagePrefix:]), nil
		} else {
			call.partial = slices.Clone(data)
		}
		c.open[f.StreamID] = call
	}
	if f.StreamEnded() { // gRPC ends with trailers
		c.end(f.StreamID, false)
	}
	c.unacked += f.Length
	if c.unacked < receiveWindow/2 {
		return nil
	}
	credit := c.unacked
	c.unacked = 0
	return c.framer.WriteWindowUpdate(0, credit)
}

func (c *conn) end(stream uint32, statusOK bool) {
	call, ok := c.open[stream]
	if !ok {
		return
	}
	delete(c.open, stream)
	if !statusOK || call.counts == (counts{}) {
		call.counts = counts{failed: int64(c.protocol.decisions)}
	}
	c.tally.add(call.counts, time.Since(call.due))
}
