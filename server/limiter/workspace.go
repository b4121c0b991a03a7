package limiter

import (
	"example.com/rlsd/internal/counters"
	"example.com/rlsd/internal/quota"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/rules"
)

const (
	// none stands for no place in a list.
	none = -1
	// mainAccount is the place of the call's own account: its key's owner, or else the
	// first that it names. Rules' charges, the key's limits and tickets belong to that one.
	mainAccount = 0
)

// workspace is what the limiter works out on the way to the verdict.
type workspace struct {
	// targets has one element for each descriptor.
	targets []target
	// These come from entries that speak of the whole call.
	reportsEnd bool
	abandoned  bool
	keyID      []byte
	methods    [][]byte

	// key is what applies to the call's API key, if hasKey is set.
	key    tiers.KeyGrant
	hasKey bool
	// identity is the entry that takes the key's place: the account, or auth=failed.
	identity     rules.Entry
	accounts     []account
	accountsByID finder

	matcher rules.Matcher
	// matches are the rules that apply, and applied has one element for each of them.
	matches []rules.Match
	applied []appliedRule
	ruleKey ruleKeyBuilder
	// shaped is the memory of one descriptor that is made from facts.
	shaped [len(rules.Shape{})]rules.Entry

	// counters says what each of charge.Requests counts.
	charge        counters.Call
	counters      []counter
	countersByKey finder
	links         []link
	// holds is set if the call reserves a cost or takes a slot, and so may need a ticket.
	holds bool
	// repeatID is the same for each repeat of the call, or 0 if repeats cannot be recognised.
	repeatID uint64

	settlement settlement
	// text is the memory of the entries that the limiter makes.
	text []byte
}

// target is what the limiter knows about one descriptor.
type target struct {
	hasKey, hasMeter, isFacts, isPublic, isTicket bool
	// asksNothing is set if the descriptor only informs, so that it is no mistake if it limits nothing.
	asksNothing bool
	// matched is set if a rule matches, and exempt if that rule is unlimited.
	matched, exempt bool
	// account is a place in workspace.accounts, and tightest one in workspace.counters.
	account, tightest int
}

// account is one of the accounts that a call names.
type account struct {
	// key is the key of its requests.
	key     string
	grant   tiers.Grant
	periods *quota.Periods
	// tightest is the place of the counter that the client should hear about.
	tightest int
	// waiting is set if a client's request waits for the verdict, which is not so for a refund or a look.
	waiting bool
}

// counter says what a counters.Request counts, and how its decision bears on the call.
type counter struct {
	// account is the place of the account whose meter is counted, or none for a rule's counter.
	account int
	meter   string
	rule    *rules.Rule
	// ofKey counts only what the call's API key uses, and isSlots counts requests in flight.
	ofKey, isSlots bool
	// reserved is set if the true cost will be reported later.
	reserved bool
	// shadow counters never deny, and anyOf counters do so only if all of them are spent.
	shadow, anyOf bool
}

// billed reports whether the counter is an account's own usage, which history keeps.
func (c *counter) billed() bool { return c.account != none && !c.ofKey && !c.isSlots }

// link says that a descriptor asks something of a counter.
type link struct{ descriptor, counter int }

func (w *workspace) reset() {
	w.targets, w.reportsEnd, w.keyID, w.methods, w.hasKey = w.targets[:0], false, nil, w.methods[:0], false
	w.accounts, w.matches, w.applied, w.text = w.accounts[:0], w.matches[:0], w.applied[:0], w.text[:0]
	w.counters, w.links, w.holds, w.abandoned, w.repeatID = w.counters[:0], w.links[:0], false, false, 0
	w.accountsByID.reset()
	w.countersByKey.reset()
	empty(&w.charge)
	empty(&w.settlement.Call)
}

func empty(call *counters.Call) {
	call.Requests, call.Decisions, call.Denied, call.Err = call.Requests[:0], call.Decisions[:0], false, nil
}

// parts are what a call asks of the counters. Each is all or nothing, and most calls have only one.
func (w *workspace) parts() [2]*counters.Call {
	return [...]*counters.Call{&w.settlement.Call, &w.charge}
}

// ask adds what a descriptor asks of a counter, and returns the counter's place.
// If the call has that counter already, join combines the two requests.
func (w *workspace) ask(descriptor int, request *counters.Request, c counter, join func(earlier *counters.Request, later counters.Request)) int {
	place := w.countersByKey.find(request.Key)
	if place == none {
		if c.shadow {
			request.Mode = counters.Shadow
		}
		place = w.countersByKey.add(request.Key)
		w.charge.Requests, w.counters = append(w.charge.Requests, *request), append(w.counters, c)
	} else {
		join(&w.charge.Requests[place], *request)
		w.counters[place].reserved = w.counters[place].reserved || c.reserved
	}
	w.links = append(w.links, link{descriptor, place})
	return place
}
