package admin

import (
	"fmt"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// A value of two bytes can take 200 once it is decoded, so a request's values
// are counted first. These are the most that one may hold.
const (
	maxRequestValues = 20_000
	maxImportValues  = 1_000_000
	// maxDepth is far more than any of the API's messages has.
	maxDepth = 32
)

// codecs are the encodings of a handler whose requests may hold so many values.
func codecs(maxValues int) connect.HandlerOption {
	return connect.WithHandlerOptions(
		connect.WithCodec(protoCodec{maxValues}),
		connect.WithCodec(jsonCodec{"json", maxValues}),
		connect.WithCodec(jsonCodec{"json; charset=utf-8", maxValues}),
	)
}

func tooManyValues(limit int) error {
	return fmt.Errorf("the request holds more than %d values; send it in parts", limit)
}

// jsonCodec differs from connect's own in refusing unknown fields: a misspelt
// dry_run or until must not be dropped in silence. It also writes the protos'
// field names, and zeros.
type jsonCodec struct {
	name      string
	maxValues int
}

func (c jsonCodec) Name() string { return c.name }

func (jsonCodec) Marshal(message any) ([]byte, error) {
	return protojson.MarshalOptions{UseProtoNames: true, EmitDefaultValues: true}.Marshal(message.(proto.Message))
}

func (c jsonCodec) Unmarshal(data []byte, message any) error {
	if len(data) == 0 {
		return nil
	}
	if countJSONValues(data) > c.maxValues {
		return tooManyValues(c.maxValues)
	}
	return protojson.UnmarshalOptions{RecursionLimit: maxDepth}.Unmarshal(data, message.(proto.Message))
}

// countJSONValues estimates the values in a text by counting the punctuation that comes before each,
// outside strings.
func countJSONValues(data []byte) (count int) {
	var inString bool
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '\\':
			i++
		case '"':
			inString = !inString
		case '{', '[', ',':
			if !inString {
				count++
			}
		}
	}
	return count
}

type protoCodec struct{ maxValues int }

func (protoCodec) Name() string { return "proto" }

func (protoCodec) Marshal(message any) ([]byte, error) { return proto.Marshal(message.(proto.Message)) }

func (c protoCodec) Unmarshal(data []byte, message any) error {
	into := message.(proto.Message)
	if countProtoValues(data, into.ProtoReflect().Descriptor(), maxDepth) > c.maxValues {
		return tooManyValues(c.maxValues)
	}
	return proto.UnmarshalOptions{RecursionLimit: maxDepth}.Unmarshal(data, into)
}

// countProtoValues stops where the data is malformed or too deep, as decoding will.
func countProtoValues(data []byte, message protoreflect.MessageDescriptor, depth int) (count int) {
	for depth >= 0 && len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 {
			break
		}
		count++
		if field := message.Fields().ByNumber(number); field != nil && field.Message() != nil && kind == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(data)
			inner, _ := protowire.ConsumeBytes(data[tagSize:])
			// An empty message takes as much memory as one with a field, and counts as much in JSON too.
			count += max(1, countProtoValues(inner, field.Message(), depth-1))
		}
		data = data[size:]
	}
	return count
}
