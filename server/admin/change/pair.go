package change

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// pair is a term or a key before and after. One side is nil if it was added or removed.
type pair[M proto.Message] struct{ before, after M }

// differing pairs the items of two lists, and leaves out those that are the same in both.
func differing[M proto.Message](before, after []M) (pairs []pair[M]) {
	unpaired := make(map[string]M, len(before))
	for _, old := range before {
		unpaired[identity(old)] = old
	}
	var present []pair[M]
	for _, next := range after {
		id := identity(next)
		if old := unpaired[id]; !proto.Equal(old, next) {
			present = append(present, pair[M]{old, next})
		}
		delete(unpaired, id)
	}
	for _, old := range before {
		if _, removed := unpaired[identity(old)]; removed {
			pairs = append(pairs, pair[M]{before: old})
		}
	}
	return append(pairs, present...)
}

func identity(item proto.Message) string {
	id := textOf(item.ProtoReflect(), "id")
	// Format 1's audit trail knows a subscription only by its product and start.
	if subscription, ok := item.(*adminv1.Subscription); ok && id == "" {
		return fmt.Sprint(subscription.Product, " ", subscription.From.GetSeconds())
	}
	return id
}
