package peer

import (
	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
	"example.com/rlsd/internal/counters"
)

// addAnswer adds a group's answer to a response.
func addAnswer(response *peerv1.ForwardResponse, g *received) {
	if response.Answers == nil {
		response.Answers, response.Decisions = peerv1.AnswersFromVTPool(), peerv1.DecisionsFromVTPool()
		response.Decisions.Receipts, response.Decisions.Usages = peerv1.ReceiptsFromVTPool(), peerv1.UsagesFromVTPool()
	}
	table, row := response.Answers, len(response.Answers.Id)
	table.Id = append(table.Id, g.id)
	if g.result != Decided {
		put(&table.Result, row, int64(g.result))
		return
	}
	put(&table.DecisionCount, row, int64(len(g.Decisions)))
	for i := range g.Decisions {
		addDecision(response.Decisions, &g.Decisions[i], len(g.Requests[i].Limits))
	}
}

func addDecision(table *peerv1.Decisions, d *counters.Decision, limits int) {
	row := len(table.UsageCount)
	table.UsageCount = append(table.UsageCount, int64(limits))
	put(&table.Allowed, row, d.Allowed)
	put(&table.Charged, row, d.Charged)
	put(&table.Blocked, row, d.Blocked)
	put(&table.Repeated, row, d.Repeated)
	put(&table.Binding, row, int64(d.Binding))
	put(&table.WaitSeconds, row, d.Wait)
	putReceipt(table.Receipts, row, &d.Receipt)
	for _, usage := range d.Usage[:limits] {
		table.Usages.Used = append(table.Usages.Used, usage.Used)
		table.Usages.ResetSeconds = append(table.Usages.ResetSeconds, usage.Reset)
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
