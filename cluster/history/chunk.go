package history

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/proto"

	historyv1 "example.com/rlsd/gen/rlsd/history/v1"
	"example.com/rlsd/internal/etcd/record"
	"example.com/rlsd/internal/quota"
)

const (
	// chunkRows trades the size of a day against the bytes read for one account. A chunk
	// has a few more if that keeps its last account's rows together.
	chunkRows = 1024
	// maxColumnBytes is more than any column takes, and keeps a damaged one from filling memory.
	maxColumnBytes = 16 << 20
)

// Each of these columns has one number for each row. The first ones are a Tally's figures.
const (
	meterNumber = int(figures) + iota
	monthShift
	monthStretch
	termsNumber
	numberColumns
)

var errColumns = fmt.Errorf("%w: its columns do not agree", record.ErrDamaged)

// columns are a chunk's fields, before compression.
type columns struct {
	lengths, suffixes, terms []byte
	numbers                  [numberColumns][]byte
}

// pairs lists each column beside its compressed form.
func (c *columns) pairs(chunk *historyv1.Chunk) [][2]*[]byte {
	return [][2]*[]byte{
		{&c.lengths, &chunk.Lengths}, {&c.suffixes, &chunk.Suffixes}, {&c.terms, &chunk.Terms},
		{&c.numbers[admitted], &chunk.Admitted}, {&c.numbers[denied], &chunk.Denied}, {&c.numbers[shadowDenied], &chunk.ShadowDenied},
		{&c.numbers[overage], &chunk.Overage}, {&c.numbers[annualOverage], &chunk.AnnualOverage},
		{&c.numbers[meterNumber], &chunk.MeterNumbers}, {&c.numbers[termsNumber], &chunk.TermsNumbers},
		{&c.numbers[monthShift], &chunk.MonthShifts}, {&c.numbers[monthStretch], &chunk.MonthStretches},
	}
}

// codec reuses its compressor, its decompressor and its buffers, which are large.
type codec struct {
	deflater *flate.Writer
	inflater io.ReadCloser
	plain    columns
}

// dictionary numbers distinct texts from 1, in the order in which it meets them.
type dictionary map[string]int64

func (d dictionary) number(text string) (number int64, isNew bool) {
	if number, known := d[text]; known {
		return number, false
	}
	d[text] = int64(len(d) + 1)
	return int64(len(d)), true
}

// encode packs rows of one day that are in the order of their accounts.
func (c *codec) encode(day Day, rows []Row) (_ []byte, err error) {
	var plain columns
	var chunk historyv1.Chunk
	var termsList historyv1.TermsList
	meters, terms, utcMonth := dictionary{}, dictionary{}, quota.Month.Period(day.second())
	var previous string
	for _, row := range rows {
		shared := 0
		for shared < min(len(previous), len(row.Account)) && previous[shared] == row.Account[shared] {
			shared++
		}
		plain.lengths = binary.AppendUvarint(binary.AppendUvarint(plain.lengths, uint64(shared)), uint64(len(row.Account)-shared))
		plain.suffixes, previous = append(plain.suffixes, row.Account[shared:]...), row.Account

		var numbers [numberColumns]int64
		var isNew bool
		if row.terms != nil {
			text, err := proto.MarshalOptions{Deterministic: true}.Marshal(row.terms)
			if err != nil {
				return nil, err
			}
			numbers[termsNumber], isNew = terms.number(string(text))
			if isNew {
				termsList.Terms = append(termsList.Terms, row.terms)
			}
		} else {
			for f := range figures {
				numbers[f] = *row.figure(f)
			}
			numbers[monthShift] = row.month.Start - utcMonth.Start
			numbers[monthStretch] = row.month.End - utcMonth.End - numbers[monthShift]
			if row.Meter != quota.Requests {
				numbers[meterNumber], isNew = meters.number(row.Meter)
			}
			if isNew {
				chunk.Meters = append(chunk.Meters, row.Meter)
			}
		}
		for i, number := range numbers {
			plain.numbers[i] = binary.AppendVarint(plain.numbers[i], number)
		}
	}
	for i, column := range plain.numbers {
		if !slices.ContainsFunc(column, func(b byte) bool { return b != 0 }) {
			plain.numbers[i] = nil
		}
	}
	if plain.terms, err = proto.Marshal(&termsList); err != nil {
		return nil, err
	}
	for _, pair := range plain.pairs(&chunk) {
		if *pair[1], err = c.deflate(*pair[0]); err != nil {
			return nil, err
		}
	}
	return record.Encode(&chunk)
}

func (c *codec) deflate(plain []byte) ([]byte, error) {
	if len(plain) == 0 {
		return nil, nil
	}
	if c.deflater == nil {
		c.deflater, _ = flate.NewWriter(nil, flate.DefaultCompression) // it fails only for a wrong level
	}
	var packed bytes.Buffer
	c.deflater.Reset(&packed)
	if _, err := c.deflater.Write(plain); err != nil {
		return nil, err
	}
	err := c.deflater.Close()
	return packed.Bytes(), err
}

// inflate overwrites a buffer.
func (c *codec) inflate(buffer, packed []byte) ([]byte, error) {
	if len(packed) == 0 {
		return buffer[:0], nil
	}
	if c.inflater == nil {
		c.inflater = flate.NewReader(nil)
	}
	if err := c.inflater.(flate.Resetter).Reset(bytes.NewReader(packed), nil); err != nil {
		return nil, err
	}
	plain := bytes.NewBuffer(buffer[:0])
	_, err := plain.ReadFrom(io.LimitReader(c.inflater, maxColumnBytes))
	return plain.Bytes(), err
}

// decode visits a chunk's rows in order. The row has no Account, which comes beside it as
// bytes, so that one that is passed over costs no string. Both are reused.
func (c *codec) decode(day Day, value []byte, visit func(account []byte, row *Row)) (err error) {
	var chunk historyv1.Chunk
	if err := record.Decode(value, &chunk); err != nil {
		return err
	}
	for _, pair := range c.plain.pairs(&chunk) {
		if *pair[0], err = c.inflate(*pair[0], *pair[1]); err != nil {
			return fmt.Errorf("%w: %w", record.ErrDamaged, err)
		}
	}
	var termsList historyv1.TermsList
	if err := proto.Unmarshal(c.plain.terms, &termsList); err != nil {
		return fmt.Errorf("%w: %w", record.ErrDamaged, err)
	}
	meters, terms := append([]string{quota.Requests}, chunk.Meters...), append([]*historyv1.Terms{nil}, termsList.Terms...)
	left, utcMonth := c.plain, quota.Month.Period(day.second())
	var present []int
	for i, column := range left.numbers {
		if len(column) > 0 {
			present = append(present, i)
		}
	}

	var account []byte
	var n [numberColumns]int64
	var row Row
	for whole := true; len(left.lengths) > 0; {
		shared, added := take(&left.lengths, binary.Uvarint, &whole), take(&left.lengths, binary.Uvarint, &whole)
		for _, i := range present {
			n[i] = take(&left.numbers[i], binary.Varint, &whole)
		}
		if !whole || shared > uint64(len(account)) || added > uint64(len(left.suffixes)) ||
			uint64(n[meterNumber]) >= uint64(len(meters)) || uint64(n[termsNumber]) >= uint64(len(terms)) {
			return errColumns
		}
		account, left.suffixes = append(account[:shared], left.suffixes[:added]...), left.suffixes[added:]
		row = Row{
			Day: day, Meter: meters[n[meterNumber]], terms: terms[n[termsNumber]],
			Tally: Tally{n[admitted], n[denied], n[shadowDenied], n[overage], n[annualOverage]},
			month: quota.Period{Start: utcMonth.Start + n[monthShift], End: utcMonth.End + n[monthShift] + n[monthStretch]},
		}
		visit(account, &row)
	}
	return nil
}

// take removes a column's first number, and clears whole if there is none.
func take[N int64 | uint64](column *[]byte, read func([]byte) (N, int), whole *bool) N {
	number, length := read(*column)
	*column, *whole = (*column)[max(length, 0):], *whole && length > 0
	return number
}
