// Package record frames what rlsd stores in etcd: one byte of format version, a
// protobuf message, and a CRC-32C of both. The checksum is what tells a damaged
// record, which is skipped, from one of a newer release, which stops the start.
package record

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"google.golang.org/protobuf/proto"
)

// Version is the format that this release writes. Package migrate converts the
// records of older formats whose meaning has changed, and the rest read as they are.
// A new field or a new kind of record does not raise it: readers pass over what
// they do not know, so releases of one format can run side by side.
const Version = 3

var (
	// ErrDamaged marks bytes that no release of rlsd wrote.
	ErrDamaged = errors.New("damaged record")
	// ErrTooNew marks an intact record in a format that this release does not know.
	ErrTooNew = errors.New("record written by a newer rlsd")
)

// Encode frames a message. Equal messages give equal bytes.
func Encode(message proto.Message) ([]byte, error) {
	body, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte{Version}, message)
	if err != nil {
		return nil, err
	}
	return Seal(body), nil
}

// Seal appends the checksum to a version byte and its payload.
func Seal(body []byte) []byte {
	return binary.BigEndian.AppendUint32(body, checksum(body))
}

// Decode reads a framed message. Its error wraps ErrDamaged or ErrTooNew.
func Decode(data []byte, message proto.Message) error {
	end := len(data) - crc32.Size
	if end < 1 || checksum(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return fmt.Errorf("%w: wrong checksum", ErrDamaged)
	}
	if data[0] > Version {
		return fmt.Errorf("%w: it has format %d and this release reads up to %d; upgrade rlsd", ErrTooNew, data[0], Version)
	}
	if err := proto.Unmarshal(data[1:end], message); err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return nil
}

// FormatOf returns the format of a record that Decode has accepted.
func FormatOf(data []byte) int { return int(data[0]) }

func checksum(body []byte) uint32 {
	return crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli))
}
