package server

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"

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
	var tag, n int
	if r.number, r.kind, tag = protowire.ConsumeTag(r.rest); tag < 0 {
		*r.err = protowire.ParseError(tag)
		return false
	}
	switch value := r.rest[tag:]; r.kind {
	case protowire.BytesType:
		r.bytes, n = protowire.ConsumeBytes(value)
	case protowire.VarintType:
		r.value, n = protowire.ConsumeVarint(value)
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

// pair reads the current field as a key and a value. Envoy's HeaderValue has a
// second place for the value, field 3, which raw allows.
func (r *reader) pair(raw bool) (key, value []byte) {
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

// writer appends protobuf fields, all numbered below 16, and text within them.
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

func (w *writer) text(text string) *writer {
	w.out = append(w.out, text...)
	return w
}

func (w *writer) decimal(n int64) *writer {
	w.out = strconv.AppendInt(w.out, n, 10)
	return w
}
