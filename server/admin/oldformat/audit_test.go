package oldformat

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	auditv1 "example.com/rlsd/gen/rlsd/audit/v1"
)

func TestSubscriptionsWithoutIDsArePairedByProductAndStart(t *testing.T) {
	encoded := func(subscriptions ...*adminv1.Subscription) []byte {
		bytes, err := proto.Marshal(&adminv1.Subject{Kind: &adminv1.Subject_Account{Account: &adminv1.Account{Id: "acme", Subscriptions: subscriptions}}})
		require.NoError(t, err)
		return bytes
	}
	scheduled := &adminv1.Subscription{Product: "listings", Plan: "sandbox", From: &timestamppb.Timestamp{Seconds: 2_000_000_000}}
	stored := &auditv1.Entry{
		ApiBefore: encoded(&adminv1.Subscription{Product: "listings", Plan: "launch"}, scheduled, &adminv1.Subscription{Product: "social", Plan: "growth", Trial: new(true)}),
		ApiAfter:  encoded(&adminv1.Subscription{Product: "listings", Plan: "growth"}, scheduled),
	}
	entry := &adminv1.AuditEntry{}
	CompleteAuditEntry(entry, stored)
	require.Equal(t, []string{"- subscription social: growth trial", "~ subscription listings: plan launch -> growth"}, entry.Changes)
	require.Empty(t, entry.After.GetAccount().Subscriptions[0].Id, "the entry shows what was stored")
}

func TestAnEntryOfThePresentFormatIsLeftAlone(t *testing.T) {
	entry := &adminv1.AuditEntry{After: &adminv1.Subject{}, Changes: []string{"+ plan pro"}}
	want := proto.CloneOf(entry)
	CompleteAuditEntry(entry, &auditv1.Entry{After: &auditv1.Subject{Name: "pro"}})
	require.True(t, proto.Equal(want, entry))
}
