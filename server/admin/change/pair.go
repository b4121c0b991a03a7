package change

import "google.golang.org/protobuf/proto"

// pair is a term or a key before and after. One side is nil if it was added or removed.
type pair[M proto.Message] struct{ before, after M }

// differing pairs the items of two lists by their ids, and leaves out those that are the same in both.
func differing[M proto.Message](before, after []M) (pairs []pair[M]) {
	unpaired := make(map[string]M, len(before))
	for _, old := range before {
		unpaired[idOf(old)] = old
	}
	var present []pair[M]
	for _, next := range after {
		id := idOf(next)
		if old := unpaired[id]; !proto.Equal(old, next) {
			present = append(present, pair[M]{old, next})
		}
		delete(unpaired, id)
	}
	for _, old := range before {
		if _, removed := unpaired[idOf(old)]; removed {
			pairs = append(pairs, pair[M]{before: old})
		}
	}
	return append(pairs, present...)
}

func idOf(item proto.Message) string { return textOf(item.ProtoReflect(), "id") }
