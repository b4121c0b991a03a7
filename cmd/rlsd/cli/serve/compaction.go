package serve

import (
	"errors"
	"strconv"

	"example.com/rlsd/internal/etcd/etcdspace"
)

// compaction is the value of --etcd-compact: auto, true or false.
type compaction etcdspace.Compaction

func (compaction) Type() string { return "when" }

func (c compaction) String() string {
	if etcdspace.Compaction(c) == etcdspace.CompactIfAlone {
		return "auto"
	}
	return strconv.FormatBool(etcdspace.Compaction(c) == etcdspace.CompactAlways)
}

func (c *compaction) Set(text string) error {
	always, err := strconv.ParseBool(text)
	switch {
	case text == "auto":
		*c = compaction(etcdspace.CompactIfAlone)
	case err != nil:
		return errors.New("use auto, true or false")
	case always:
		*c = compaction(etcdspace.CompactAlways)
	default:
		*c = compaction(etcdspace.CompactNever)
	}
	return nil
}
