package envoy

import (
	"context"
	"encoding/base64"
	"math"
	"strconv"
	"unicode/utf8"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// ShouldRateLimitAsJSON is ShouldRateLimit with the response in protobuf's JSON form, and the verdict's HTTP status.
func (a *Adapter) ShouldRateLimitAsJSON(ctx context.Context, request, response []byte) (_ []byte, status int, err error) {
	x := a.borrow()
	defer a.giveBack(x, request)
	if err := a.decide(ctx, x, request); err != nil {
		return nil, 0, err
	}
	response = appendMessage(response, read(x.out, &err), (*rlsv3.RateLimitResponse)(nil).ProtoReflect().Descriptor())
	return response, x.answer.Status, err
}

// appendMessage translates a message from protobuf's bytes to its JSON form. Building the
// message for protojson to walk would cost as much as all the rest of the call.
//
// It takes only what this package writes: the fields of a RateLimitResponse, with the elements of each list side by side.
func appendMessage(dst []byte, r reader, message protoreflect.MessageDescriptor) []byte {
	fields := message.Fields()
	switch message.FullName() {
	case "google.protobuf.Duration":
		r.next()
		return append(strconv.AppendUint(append(dst, '"'), r.value, 10), `s"`...)
	case "google.protobuf.Value", "google.protobuf.UInt32Value":
		r.next()
		return appendValue(dst, &r, fields.ByNumber(r.number))
	case "google.protobuf.ListValue":
		dst = append(dst, '[')
		for r.next() {
			dst = appendValue(separate(dst), &r, fields.Get(0))
		}
		return append(dst, ']')
	case "google.protobuf.Struct":
		dst = append(dst, '{')
		for r.next() {
			name, value := r.pair(false)
			dst = append(appendString(separate(dst), name), ':')
			dst = appendMessage(dst, read(value, r.err), fields.Get(0).MapValue().Message())
		}
		return append(dst, '}')
	}
	return appendFields(dst, r, fields)
}

func appendFields(dst []byte, r reader, fields protoreflect.FieldDescriptors) []byte {
	dst = append(dst, '{')
	for more := r.next(); more; {
		field := fields.ByNumber(r.number)
		if r.kind == protowire.VarintType && r.value == 0 {
			// The JSON form leaves out a number that has its default value.
			more = r.next()
			continue
		}
		dst = append(append(append(separate(dst), '"'), field.JSONName()...), `":`...)
		if !field.IsList() {
			dst = appendValue(dst, &r, field)
			more = r.next()
			continue
		}
		dst = append(dst, '[')
		for ; more && r.number == field.Number(); more = r.next() {
			dst = appendValue(separate(dst), &r, field)
		}
		dst = append(dst, ']')
	}
	return append(dst, '}')
}

// separate appends a comma, unless an object or a list has only just been opened.
func separate(dst []byte) []byte {
	if last := dst[len(dst)-1]; last == '{' || last == '[' {
		return dst
	}
	return append(dst, ',')
}

// appendValue appends the value of the reader's current field.
func appendValue(dst []byte, r *reader, field protoreflect.FieldDescriptor) []byte {
	switch field.Kind() {
	case protoreflect.MessageKind:
		return appendMessage(dst, r.nested(), field.Message())
	case protoreflect.StringKind:
		return appendString(dst, r.bytes)
	case protoreflect.BytesKind:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), r.bytes), '"')
	case protoreflect.BoolKind:
		return strconv.AppendBool(dst, r.value != 0)
	case protoreflect.DoubleKind:
		number := math.Float64frombits(r.value)
		if math.IsNaN(number) || math.IsInf(number, 0) {
			// A rule's metadata may have these, and JSON has no way to write them.
			return append(dst, "null"...)
		}
		return strconv.AppendFloat(dst, number, 'f', -1, 64)
	case protoreflect.EnumKind:
		if field.Enum().FullName() == "google.protobuf.NullValue" {
			return append(dst, "null"...)
		}
		name := field.Enum().Values().ByNumber(protoreflect.EnumNumber(r.value)).Name()
		return append(append(append(dst, '"'), name...), '"')
	default:
		return strconv.AppendUint(dst, r.value, 10)
	}
}

func appendString(dst, text []byte) []byte {
	const hexDigits = "0123456789abcdef"
	dst = append(dst, '"')
	for _, r := range string(text) {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hexDigits[r>>4], hexDigits[r&0xf])
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}
