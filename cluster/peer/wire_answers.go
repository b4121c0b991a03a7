package peer

import (
	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
	"example.com/rlsd/internal/counters"
)

// writeAnswers adds the answers to groups to a response.
func writeAnswers(response *peerv1.ForwardResponse, groups []*received) {
	if len(groups) == 0 {
		return
	}
	answer, decision, usage := row{expected: len(groups)}, row{}, row{}
	for _, g := range groups {
		decision.expected += len(g.Requests)
		for i := range g.Requests {
			usage.expected += len(g.Requests[i].Limits)
		}
	}
	answers, decisions := &peerv1.Answers{}, &peerv1.Decisions{Receipts: &peerv1.Receipts{}, Usages: &peerv1.Usages{}}
	response.Answers, response.Decisions = answers, decisions

	for _, g := range groups {
		decided := g.Decisions
		if g.result != Decided {
			decided = nil
		}
		put(&answers.Id, answer, g.id)
		put(&answers.Result, answer, int64(g.result))
		put(&answers.DecisionCount, answer, int64(len(decided)))
		answer.index++
		for i := range decided {
			d, limits := &decided[i], len(g.Requests[i].Limits)
			put(&decisions.Allowed, decision, d.Allowed)
			put(&decisions.Charged, decision, d.Charged)
			put(&decisions.Blocked, decision, d.Blocked)
			put(&decisions.Repeated, decision, d.Repeated)
			put(&decisions.Binding, decision, int64(d.Binding))
			put(&decisions.WaitSeconds, decision, d.Wait)
			put(&decisions.UsageCount, decision, int64(limits))
			putReceipt(decisions.Receipts, decision, &d.Receipt)
			decision.index++
			for _, ofLimit := range d.Usage[:limits] {
				put(&decisions.Usages.Used, usage, ofLimit.Used)
				put(&decisions.Usages.ResetSeconds, usage, ofLimit.Reset)
				usage.index++
			}
		}
	}
}

// answerReader goes through a response's answers in order.
type answerReader struct {
	response *peerv1.ForwardResponse
	// These are the next rows of the three tables.
	answer, decision, usage int
}

// skip passes over the next answer.
func (r *answerReader) skip() {
	for range min(cell(r.response.Answers.DecisionCount, r.answer), MaxCounters) {
		r.usage += int(max(min(cell(r.response.Decisions.GetUsageCount(), r.decision), counters.MaxLimits), 0))
		r.decision++
	}
	r.answer++
}

// read takes the next answer, which is to this group, and fills in the group's decisions if it was decided.
func (r *answerReader) read(g *Group) (Result, error) {
	answers, table := r.response.Answers, orEmpty(r.response.Decisions)
	if result := cell(answers.Result, r.answer); result != int64(Decided) {
		r.skip()
		if !within(result, NotUnderstood) {
			return NotUnderstood, nil
		}
		return Result(result), nil
	}
	if cell(answers.DecisionCount, r.answer) != int64(len(g.Requests)) {
		return 0, errMalformedBatch
	}
	for i := range g.Requests {
		at, limits := r.decision, len(g.Requests[i].Limits)
		binding := cell(table.Binding, at)
		if cell(table.UsageCount, at) != int64(limits) || !within(binding, max(limits-1, 0)) {
			return 0, errMalformedBatch
		}
		d := &g.Decisions[i]
		*d = counters.Decision{
			Allowed: cell(table.Allowed, at), Charged: cell(table.Charged, at), Blocked: cell(table.Blocked, at), Repeated: cell(table.Repeated, at),
			Binding: int(binding), Wait: cell(table.WaitSeconds, at), Receipt: receiptAt(table.Receipts, at),
		}
		for limit := range limits {
			d.Usage[limit] = counters.Usage{Used: cell(table.Usages.GetUsed(), r.usage), Reset: cell(table.Usages.GetResetSeconds(), r.usage)}
			r.usage++
		}
		r.decision++
	}
	r.answer++
	return Decided, nil
}
