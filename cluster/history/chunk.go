package history

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"fmt"
	"io"

	historyv1 "example.com/rlsd/gen/rlsd/history/v1"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/internal/meter"
)

// chunkRows trades the size of a day against the bytes read for one account.
const chunkRows = 1024

var errColumns = fmt.Errorf("%w: its columns do not agree", record.ErrDamaged)

// columns are a chunk's fields, before compression.
type columns struct{ lengths, suffixes, admitted, denied, shadowDenied []byte }

// pairs lists each column beside its compressed form.
func (c *columns) pairs(chunk *historyv1.Chunk) [][2]*[]byte {
	return [][2]*[]byte{
		{&c.lengths, &chunk.Lengths}, {&c.suffixes, &chunk.Suffixes},
		{&c.admitted, &chunk.Admitted}, {&c.denied, &chunk.Denied}, {&c.shadowDenied, &chunk.ShadowDenied},
	}
}

// codec reuses its compressor and decompressor, which are large.
type codec struct {
	deflater *flate.Writer
	inflater io.ReadCloser
}

// encode packs rows that are in the order of their accounts.
func (c *codec) encode(rows []Row) ([]byte, error) {
	var plain columns
	var previous string
	for _, row := range rows {
		shared := 0
		for shared < min(len(previous), len(row.Account)) && previous[shared] == row.Account[shared] {
			shared++
		}
		plain.lengths = binary.AppendUvarint(binary.AppendUvarint(plain.lengths, uint64(shared)), uint64(len(row.Account)-shared))
		plain.suffixes, previous = append(plain.suffixes, row.Account[shared:]...), row.Account
		plain.admitted = binary.AppendVarint(plain.admitted, row.Admitted)
		plain.denied = binary.AppendVarint(plain.denied, row.Denied)
		plain.shadowDenied = binary.AppendVarint(plain.shadowDenied, row.ShadowDenied)
	}
	if c.deflater == nil {
		c.deflater, _ = flate.NewWriter(nil, flate.DefaultCompression) // it fails only for a wrong level
	}
	var chunk historyv1.Chunk
	for _, pair := range plain.pairs(&chunk) {
		var packed bytes.Buffer
		c.deflater.Reset(&packed)
		if _, err := c.deflater.Write(*pair[0]); err != nil {
			return nil, err
		}
		if err := c.deflater.Close(); err != nil {
			return nil, err
		}
		*pair[1] = packed.Bytes()
	}
	return record.Encode(&chunk)
}

// decode visits a chunk's rows in order. The account's bytes are reused.
func (c *codec) decode(value []byte, visit func(account []byte, tally Tally)) (err error) {
	var chunk historyv1.Chunk
	if err := record.Decode(value, &chunk); err != nil {
		return err
	}
	if c.inflater == nil {
		c.inflater = flate.NewReader(nil)
	}
	var plain columns
	for _, pair := range plain.pairs(&chunk) {
		if err = c.inflater.(flate.Resetter).Reset(bytes.NewReader(*pair[1]), nil); err == nil {
			*pair[0], err = io.ReadAll(io.LimitReader(c.inflater, chunkRows*meter.MaxAccountBytes))
		}
		if err != nil {
			return fmt.Errorf("%w: %w", record.ErrDamaged, err)
		}
	}

	var account []byte
	for whole := true; len(plain.lengths) > 0; {
		shared, added := take(&plain.lengths, binary.Uvarint, &whole), take(&plain.lengths, binary.Uvarint, &whole)
		tally := Tally{take(&plain.admitted, binary.Varint, &whole), take(&plain.denied, binary.Varint, &whole), take(&plain.shadowDenied, binary.Varint, &whole)}
		if !whole || shared > uint64(len(account)) || added > uint64(len(plain.suffixes)) {
			return errColumns
		}
		account, plain.suffixes = append(account[:shared], plain.suffixes[:added]...), plain.suffixes[added:]
		visit(account, tally)
	}
	return nil
}

// take removes a column's first number, and clears whole if there is none.
func take[N int64 | uint64](column *[]byte, read func([]byte) (N, int), whole *bool) N {
	number, length := read(*column)
	*column, *whole = (*column)[max(length, 0):], *whole && length > 0
	return number
}
