package adminmsg

import (
	"cmp"

	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
)

// This file reads the parts that requests to add or edit something have in common.
// Whatever a request leaves out stays as it was.

// EndEdit is a request that may give an end. Some may also give it as a span, or clear it.
type EndEdit interface {
	GetUntil() *timestamppb.Timestamp
	GetUntilDate() string
}

// DateEdit is a request that may give a start too.
type DateEdit interface {
	EndEdit
	GetFrom() *timestamppb.Timestamp
	GetFromDate() string
}

// LimitEdit is a request that may set some limits, and remove others.
type LimitEdit interface {
	GetLimits() *adminv1.Limits
	GetRemoveLimits() []string
}

// EditedDates gives a term's start and end after a request.
func EditedDates(edit *tiers.Edit, request DateEdit, from, until int64) (int64, int64) {
	from = cmp.Or(ReadStart(&edit.Check, edit.Calendar(), "from", request.GetFrom(), request.GetFromDate()), from)
	return from, EditedEnd(edit, request, from, until)
}

// EditedEnd gives the end, after a request, of something that starts at from.
func EditedEnd(edit *tiers.Edit, request EndEdit, from, until int64) int64 {
	var ends []int64
	if request.GetUntil() != nil || request.GetUntilDate() != "" {
		ends = append(ends, ReadEnd(&edit.Check, edit.Calendar(), request.GetUntil(), request.GetUntilDate()))
	}
	if spanned, ok := request.(interface{ GetUntilSpan() string }); ok && spanned.GetUntilSpan() != "" {
		ends = append(ends, edit.EndAfter(spanned.GetUntilSpan(), from))
	}
	if cleared, ok := request.(interface{ GetClearUntil() bool }); ok && cleared.GetClearUntil() {
		ends = append(ends, 0)
	}
	switch len(ends) {
	case 0:
		return until
	case 1:
		return ends[0]
	}
	edit.Check.Fault("until", "give only one of until, until_span and clear_until")
	return until
}

// EditedLimits gives a list of limits after a request.
func EditedLimits(check *tiers.Checker, request LimitEdit, limits quota.Limits) quota.Limits {
	return ReadLimitsOver(check, request.GetLimits(), RemoveLimits(check, limits, request.GetRemoveLimits()))
}

// EditContractLimits changes the limits of a contract or a boost as a request says.
func EditContractLimits(check *tiers.Checker, request LimitEdit, contract *tiersv1.Contract) {
	limits := EditedLimits(check, request, tiers.ContractLimits(contract))
	if len(limits) == 0 {
		check.Fault("remove_limits", "no limit would be left: end the contract instead")
		return
	}
	tiers.SetContractLimits(contract, limits)
}
