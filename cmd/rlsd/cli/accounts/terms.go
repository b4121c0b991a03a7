package accounts

import (
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/server/admin/adminmsg"
)

// This file holds what the commands for contracts and for subscriptions share.

func bindNoEnd(cmd *cobra.Command, clearUntil *bool) {
	cmd.Flags().BoolVar(clearUntil, "no-end", false, "remove its end")
	cmd.MarkFlagsMutuallyExclusive("until", "no-end")
}

func describeDates(from, until *timestamppb.Timestamp) (text string) {
	if from != nil {
		text = ", from " + kit.FormatTime(from)
	}
	if until == nil {
		return text + ", with no end"
	}
	return text + " until " + kit.FormatTime(until)
}

func endedOrRemoved(change *adminv1.AccountChange, id string) string {
	if change.GetAfter().GetTerms()[id] == nil {
		return "Removed the scheduled"
	}
	return "Ended"
}

func describeState(state adminv1.ContractState, boost, renewed bool) string {
	word := adminmsg.EnumWord(state)
	switch {
	case boost:
		return word + " (boost)"
	case renewed:
		return word + " (renewed)"
	default:
		return word
	}
}
