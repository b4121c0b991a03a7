package server

import (
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
)

// codec hands the gateways' messages over as bytes, which package envoy reads
// and writes itself. Every other service gets the usual codec.
type codec struct{ encoding.CodecV2 }

// rawMessage is a call's request, and then its response.
type rawMessage struct {
	request  mem.Buffer
	response mem.SliceBuffer
	// These save an allocation each: slice for Marshal, and scratch for an answer that allows the request.
	slice   [1]mem.Buffer
	scratch [256]byte
}

func (c codec) Marshal(message any) (mem.BufferSlice, error) {
	if raw, ok := message.(*rawMessage); ok {
		raw.slice[0] = &raw.response
		return raw.slice[:], nil
	}
	return c.CodecV2.Marshal(message)
}

func (c codec) Unmarshal(data mem.BufferSlice, message any) error {
	if raw, ok := message.(*rawMessage); ok {
		raw.request = data.MaterializeToBuffer(mem.DefaultBufferPool())
		return nil
	}
	return c.CodecV2.Unmarshal(data, message)
}
