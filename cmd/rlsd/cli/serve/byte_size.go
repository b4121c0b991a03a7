package serve

import (
	"errors"
	"math"

	"github.com/dustin/go-humanize"
)

// byteSize is a flag's value such as 8GiB.
type byteSize int64

func (b byteSize) String() string { return humanize.IBytes(uint64(b)) }
func (byteSize) Type() string     { return "size" }

func (b *byteSize) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	if err != nil || size == 0 || size > math.MaxInt64 {
		return errors.New("use a size such as 8GiB")
	}
	*b = byteSize(size)
	return nil
}
