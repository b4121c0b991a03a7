package envoy

import (
	"encoding/binary"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// field is one protobuf field: a number, or bytes that belong to the message.
type field struct {
	number protowire.Number
	kind   protowire.Type
	value  uint64
	bytes  []byte
}

func (f *field) isBytes(number protowire.Number) bool {
	return f.number == number && f.kind == protowire.BytesType
}

func (f *field) isNumber(number protowire.Number) bool {
	return f.number == number && f.kind == protowire.VarintType
}

// reader walks a message's fields. Readers of nested messages share its error.
type reader struct {
	field
	rest []byte
	err  *error
}

func read(message []byte, err *error) reader { return reader{rest: message, err: err} }

// nested reads the current field as a message.
func (r *reader) nested() reader { return read(r.bytes, r.err) }

func (r *reader) next() bool {
	if len(r.rest) == 0 || *r.err != nil {
		return false
	}
	if number, value, rest, ok := cutShortBytes(r.rest); ok {
		r.number, r.kind, r.bytes, r.rest = number, protowire.BytesType, value, rest
		return true
	}
	var tag, n int
	r.number, r.kind, tag = protowire.ConsumeTag(r.rest)
	if tag < 0 {
		*r.err = protowire.ParseError(tag)
		return false
	}
	value := r.rest[tag:]
	switch r.kind {
	case protowire.BytesType:
		r.bytes, n = protowire.ConsumeBytes(value)
	case protowire.VarintType:
		r.value, n = protowire.ConsumeVarint(value)
	case protowire.Fixed64Type:
		r.value, n = protowire.ConsumeFixed64(value)
	default:
		n = protowire.ConsumeFieldValue(r.number, r.kind, value)
	}
	if n < 0 {
		*r.err = protowire.ParseError(n)
		return false
	}
	r.rest = r.rest[tag+n:]
	return true
}

// cutShortBytes reads a field whose tag and length take one byte each, and reports false
// for any other. Nearly all fields are like that, and the general way takes several times as long.
func cutShortBytes(data []byte) (number protowire.Number, value, rest []byte, ok bool) {
	if len(data) < 2 || data[0]&0x87 != byte(protowire.BytesType) || data[0] < 8 || data[1] >= 0x80 || int(data[1]) > len(data)-2 {
		return 0, nil, nil, false
	}
	end := 2 + int(data[1])
	return protowire.Number(data[0] >> 3), data[2:end], data[end:], true
}

// pair reads the current field as a key and a value. Envoy's HeaderValue has a
// second place for the value, field 3, which raw allows.
func (r *reader) pair(raw bool) (key, value []byte) {
	first, key, rest, _ := cutShortBytes(r.bytes)
	second, value, rest, _ := cutShortBytes(rest)
	if first == 1 && second == 2 && len(rest) == 0 {
		return key, value
	}
	key, value = nil, nil
	for p := r.nested(); p.next(); {
		switch {
		case p.isBytes(1):
			key = p.bytes
		case p.isBytes(2), raw && p.isBytes(3):
			value = p.bytes
		}
	}
	return key, value
}

// wrapped reads the current field as one of protobuf's wrappers of a number.
func (r *reader) wrapped() (value uint64, present bool) {
	for wrapper := r.nested(); wrapper.next(); {
		if wrapper.isNumber(1) {
			value, present = wrapper.value, true
		}
	}
	return value, present
}

// writer appends protobuf fields, all numbered below 16.
type writer struct{ out []byte }

func (w *writer) tag(number byte, kind protowire.Type) { w.out = append(w.out, number<<3|byte(kind)) }

func (w *writer) number(number byte, value int64) {
	w.tag(number, protowire.VarintType)
	w.out = binary.AppendUvarint(w.out, uint64(value))
}

func (w *writer) double(number byte, value float64) {
	w.tag(number, protowire.Fixed64Type)
	w.out = binary.LittleEndian.AppendUint64(w.out, math.Float64bits(value))
}

func (w *writer) string(number byte, value string) {
	w.tag(number, protowire.BytesType)
	w.out = append(binary.AppendUvarint(w.out, uint64(len(value))), value...)
}

func (w *writer) bytes(number byte, value []byte) {
	w.tag(number, protowire.BytesType)
	w.out = append(binary.AppendUvarint(w.out, uint64(len(value))), value...)
}

// open starts a field whose length is not known yet; close takes its result.
func (w *writer) open(number byte) int {
	w.out = append(w.out, number<<3|byte(protowire.BytesType), 0)
	return len(w.out)
}

func (w *writer) close(start int) {
	length := uint64(len(w.out) - start)
	if length < 0x80 {
		w.out[start-1] = byte(length)
		return
	}
	var prefix [binary.MaxVarintLen32]byte
	w.out = slices.Replace(w.out, start-1, start, binary.AppendUvarint(prefix[:0], length)...)
}

// header writes a HeaderValue.
func (w *writer) header(number byte, name string, value []byte) {
	header := w.open(number)
	w.string(1, name)
	w.bytes(2, value)
	w.close(header)
}

// structField writes one entry of a google.protobuf.Struct. The value is a
// string, an int64, a bool, or the bytes of a nested Struct.
func (w *writer) structField(name string, value any) {
	const numberValue, stringValue, boolValue, structValue = 2, 3, 4, 5
	entry := w.open(1)
	w.string(1, name)
	kind := w.open(2)
	switch value := value.(type) {
	case int64:
		w.double(numberValue, float64(value))
	case string:
		w.string(stringValue, value)
	case bool:
		w.number(boolValue, int64(protowire.EncodeBool(value)))
	case []byte:
		w.bytes(structValue, value)
	}
	w.close(kind)
	w.close(entry)
}
