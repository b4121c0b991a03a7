package oldformat

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	auditv1 "example.com/rlsd/gen/rlsd/audit/v1"
	"example.com/rlsd/server/admin/change"
)

// CompleteAuditEntry gives entry the change that a stored entry of format 1 or 2 records.
// Those formats kept it in fields of their own. It does nothing for an entry of a later format.
func CompleteAuditEntry(entry *adminv1.AuditEntry, stored *auditv1.Entry) {
	if len(stored.ApiBefore)+len(stored.ApiAfter)+len(stored.ApiDetails) == 0 {
		return
	}
	entry.Before, entry.After = decode[adminv1.Subject](stored.ApiBefore), decode[adminv1.Subject](stored.ApiAfter)
	for _, encoded := range stored.ApiDetails {
		if detail := decode[adminv1.Change](encoded); detail != nil {
			entry.Details = append(entry.Details, detail)
		}
	}
	entry.Details = append(entry.Details, changesBetween(entry.Before, entry.After)...)
	entry.Changes = append(entry.Changes, change.Style{}.Lines(entry.Details)...)
}

// changesBetween is change.Between for subjects whose subscriptions may have no ids, as in format 1.
// That format told subscriptions apart by product and start, so those stand in for an id during the comparison.
func changesBetween(before, after *adminv1.Subject) []*adminv1.Change {
	standIns := map[string]bool{}
	withIDs := func(subject *adminv1.Subject) *adminv1.Subject {
		subject = proto.CloneOf(subject)
		for _, subscription := range subject.GetAccount().GetSubscriptions() {
			if subscription.Id == "" {
				subscription.Id = fmt.Sprint(subscription.Product, " ", subscription.From.GetSeconds())
				standIns[subscription.Id] = true
			}
		}
		return subject
	}
	changes := change.Between(withIDs(before), withIDs(after))
	for _, c := range changes {
		if standIns[c.Id] {
			c.Id = ""
		}
	}
	return changes
}

// decode returns nil for a message that is absent or damaged.
func decode[T any, M interface {
	*T
	proto.Message
}](encoded []byte) M {
	message := M(new(T))
	if len(encoded) == 0 || proto.Unmarshal(encoded, message) != nil {
		return nil
	}
	return message
}
