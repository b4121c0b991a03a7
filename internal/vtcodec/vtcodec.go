// Package vtcodec is gRPC's protobuf codec, with a faster way for the messages that vtprotobuf
// has generated code for. That code needs no reflection, and decodes into memory that is reused.
package vtcodec

import (
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

type codec struct{ encoding.CodecV2 }

type generated interface {
	MarshalVT() ([]byte, error)
	UnmarshalVT([]byte) error
}

// New returns the codec. It decodes by adding to a message, so reset one before you use it again.
func New() encoding.CodecV2 { return codec{encoding.GetCodecV2(proto.Name)} }

func (c codec) Marshal(value any) (mem.BufferSlice, error) {
	message, ok := value.(generated)
	if !ok {
		return c.CodecV2.Marshal(value)
	}
	data, err := message.MarshalVT()
	return mem.BufferSlice{mem.SliceBuffer(data)}, err
}

func (c codec) Unmarshal(data mem.BufferSlice, value any) error {
	message, ok := value.(generated)
	if !ok {
		return c.CodecV2.Unmarshal(data, value)
	}
	buffer := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer buffer.Free()
	return message.UnmarshalVT(buffer.ReadOnlyData())
}
