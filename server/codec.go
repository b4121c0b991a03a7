package server

import (
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
)

// codec lets the two requests from Envoy decode themselves. The generated code
// fails a call whose strings are not UTF-8, which an HTTP client can cause, and
// Envoy may let a failed call through. It also costs more than the decision.
type codec struct{ encoding.CodecV2 }

type selfDecoding interface {
	// decode must not keep data.
	decode(data []byte) error
}

// encoded is a message that is already in wire format.
type encoded struct {
	data  mem.SliceBuffer
	slice [1]mem.Buffer
}

func (c codec) Marshal(message any) (mem.BufferSlice, error) {
	if e, ok := message.(*encoded); ok {
		e.slice[0] = &e.data
		return e.slice[:], nil
	}
	return c.CodecV2.Marshal(message)
}

func (c codec) Unmarshal(data mem.BufferSlice, message any) error {
	if m, ok := message.(selfDecoding); ok {
		buffer := data.MaterializeToBuffer(mem.DefaultBufferPool())
		defer buffer.Free()
		return m.decode(buffer.ReadOnlyData())
	}
	return c.CodecV2.Unmarshal(data, message)
}
