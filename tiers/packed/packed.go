// Package packed writes numbers and limits into strings that can be read again
// without allocating. A replica holds each account in this form, so that a million
// of them cost the garbage collector little. Nothing packed is ever stored or sent.
package packed

import (
	"encoding/binary"
	"iter"

	"example.com/rlsd/internal/quota"
)

// TimeWidth is the bytes that hold any Unix second up to the year 9999.
const TimeWidth = 5

// AppendNumber packs a number into so many bytes, the highest first.
func AppendNumber(packed []byte, value int64, width int) []byte {
	for shift := 8 * (width - 1); shift >= 0; shift -= 8 {
		packed = append(packed, byte(value>>shift))
	}
	return packed
}

// Number is the reverse of AppendNumber.
func Number(packed string) (value int64) {
	for i := range len(packed) {
		value = value<<8 | int64(packed[i])
	}
	return value
}

// AppendText packs a text of up to 255 bytes.
func AppendText(packed []byte, text string) []byte {
	return append(append(packed, byte(len(text))), text...)
}

// CutText reads what AppendText packed, and returns what follows it too.
func CutText(packed string) (text, rest string) {
	end := 1 + int(packed[0])
	return packed[1:end], packed[end:]
}

// A packed limit starts with a byte that holds its window, and these two flags.
const (
	// hasMeter says that a meter's name comes next. Requests are the meter otherwise.
	hasMeter = 1 << 7
	// hasOverage says that an overage follows the amount.
	hasOverage = 1 << 6
)

// AppendLimits packs a list of limits. A usual one takes about three bytes.
func AppendLimits(packed []byte, limits quota.Limits) []byte {
	for _, limit := range limits {
		first := len(packed)
		packed = append(packed, byte(limit.Window))
		if limit.Meter != quota.Requests {
			packed[first] |= hasMeter
			packed = AppendText(packed, limit.Meter)
		}
		packed = appendAmount(packed, limit.Amount)
		if limit.Overage != 0 {
			packed[first] |= hasOverage
			packed = appendAmount(packed, limit.Overage)
		}
	}
	return packed
}

// Limits yields what AppendLimits packed.
func Limits(packed string) iter.Seq[quota.Limit] {
	return func(yield func(quota.Limit) bool) {
		for rest := packed; rest != ""; {
			var limit quota.Limit
			limit, rest = cutLimit(rest)
			if !yield(limit) {
				return
			}
		}
	}
}

func cutLimit(packed string) (limit quota.Limit, rest string) {
	first, rest := packed[0], packed[1:]
	limit = quota.Limit{Meter: quota.Requests, Window: quota.Window(first &^ (hasMeter | hasOverage))}
	if first&hasMeter != 0 {
		limit.Meter, rest = CutText(rest)
	}
	limit.Amount, rest = cutAmount(rest)
	if first&hasOverage != 0 {
		limit.Overage, rest = cutAmount(rest)
	}
	return limit, rest
}

// appendAmount writes Unlimited as 0 and any other amount as one more, so that Unlimited takes one byte.
func appendAmount(packed []byte, amount int64) []byte {
	if amount == quota.Unlimited {
		return append(packed, 0)
	}
	return binary.AppendUvarint(packed, uint64(amount)+1)
}

func cutAmount(packed string) (amount int64, rest string) {
	// This is binary.Uvarint, which would need a copy of the string.
	var value uint64
	for shift := 0; ; shift += 7 {
		next := packed[0]
		value, packed = value|uint64(next&0x7f)<<shift, packed[1:]
		if next < 0x80 {
			break
		}
	}
	if value == 0 {
		return quota.Unlimited, packed
	}
	return int64(value - 1), packed
}
