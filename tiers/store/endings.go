package store

import (
	"iter"

	"github.com/google/btree"

	tiersv1 "example.com/rlsd/gen/rlsd/tiers/v1"
	"example.com/rlsd/tiers"
)

// ending places a contract, a trial or a day pass in order of its end.
type ending struct {
	second  int64
	account entry
	// index is the term's place in its account.
	index int32
	kind  endingKind
	// final marks a contract that is no boost and has no renewal.
	final bool
}

type endingKind uint8

const (
	contractEnding endingKind = iota
	trialEnding
	passEnding
)

func (a ending) before(b ending) bool {
	switch {
	case a.kind != b.kind:
		return a.kind < b.kind
	case a.second != b.second:
		return a.second < b.second
	case a.account.id() != b.account.id():
		return a.account.id() < b.account.id()
	}
	return a.index < b.index
}

func endingOfContract(e entry, account *tiersv1.Account, index int) ending {
	contract := account.Contracts[index]
	return ending{tiers.EndOf(contract.Until), e, int32(index), contractEnding, !contract.Boost && !tiers.Renewed(account, contract)}
}

// indexEndings adds an account's endings to the tree, or removes them. It leaves out contracts that
// never end. They need no order by end, and State.openEnded lists their accounts in half the memory.
func indexEndings(tree *btree.BTreeG[ending], e entry, account *tiersv1.Account, apply func(*btree.BTreeG[ending], ending) (ending, bool)) {
	for index, contract := range account.GetContracts() {
		if !isOpenEnded(contract) {
			apply(tree, endingOfContract(e, account, index))
		}
	}
	for index, subscription := range account.GetSubscriptions() {
		if subscription.Trial && subscription.Until != 0 {
			apply(tree, ending{second: subscription.Until, account: e, index: int32(index), kind: trialEnding})
		}
	}
	if account.GetExpires() != 0 {
		apply(tree, ending{second: account.Expires, account: e, kind: passEnding})
	}
}

// Position is a place in the order of ends, at which a listing may go on.
type Position struct {
	// Second is the end, or tiers.Never.
	Second  int64
	Account string
	Index   int
}

// After is the position of the first thing that ends later than second.
func After(second int64) Position { return Position{Second: second + 1} }

// between yields the endings of one kind, from a position up to and including a second.
func between(tree *btree.BTreeG[ending], kind endingKind, from Position, through int64) iter.Seq[ending] {
	return func(yield func(ending) bool) {
		first := ending{second: from.Second, account: searchEntry(from.Account), index: int32(from.Index), kind: kind}
		tree.AscendRange(first, ending{second: through + 1, account: searchEntry(""), kind: kind}, yield)
	}
}

// Ending is a contract or a trial, and what follows it.
type Ending struct {
	Position
	// One of these two is set.
	Contract     *tiersv1.Contract
	Subscription *tiersv1.Subscription
	// Holder is the account that has the term. Endings may share it, so it must not be changed.
	Holder *tiersv1.Account
	// Then is what applies from the end on.
	Then tiers.Grant
}

// ContractFilter chooses among the contracts.
type ContractFilter struct {
	// Account is empty for every account.
	Account string
	From    Position
	// Through is the last end that counts, or tiers.Never.
	Through int64
	// FinalOnly leaves out boosts and renewed contracts.
	FinalOnly bool
	// Search keeps those that have this text, in any case, in their account, their id or their note.
	Search string
}

// Contracts yields contracts and boosts, the soonest to end first.
func (s *State) Contracts(filter ContractFilter) iter.Seq[Ending] {
	accounts, endings := s.openEnded, s.endings
	if filter.Account != "" {
		accounts, endings = btree.NewG(treeDegree, entry.before), btree.NewG(treeDegree, ending.before)
		if found := s.entry(filter.Account); found != "" {
			accounts.ReplaceOrInsert(found)
			indexEndings(endings, found, found.account(), (*btree.BTreeG[ending]).ReplaceOrInsert)
		}
	}
	return func(yield func(Ending) bool) {
		wanted := newSearch(filter.Search)
		candidates := func(yield func(ending) bool) {
			for e := range between(endings, contractEnding, filter.From, filter.Through) {
				if (e.final || !filter.FinalOnly) && wanted.mayBeIn(e.account) && !yield(e) {
					return
				}
			}
			if filter.Through >= tiers.Never {
				for e := range openEnded(accounts, filter.From, wanted) {
					if (e.final || !filter.FinalOnly) && !yield(e) {
						return
					}
				}
			}
		}
		for next := range s.describe(candidates) {
			if (wanted.isIn(next.Account) || wanted.isIn(next.Contract.Id) || wanted.isIn(next.Contract.Note)) && !yield(next) {
				return
			}
		}
	}
}

func isOpenEnded(contract *tiersv1.Contract) bool { return contract.Until == 0 }

// openEnded yields the contracts that never end, from a position on, of the accounts that a search may find.
func openEnded(accounts *btree.BTreeG[entry], from Position, wanted *search) iter.Seq[ending] {
	if from.Second < tiers.Never {
		from = Position{}
	}
	return func(yield func(ending) bool) {
		accounts.AscendGreaterOrEqual(searchEntry(from.Account), func(e entry) bool {
			if !wanted.mayBeIn(e) {
				return true
			}
			account := e.account()
			for index, contract := range account.Contracts {
				passed := e.id() == from.Account && index < from.Index
				if isOpenEnded(contract) && !passed && !yield(endingOfContract(e, account, index)) {
					return false
				}
			}
			return true
		})
	}
}

// EndingContracts yields the contracts with no renewal that end after one second
// and by another. It reads only those accounts.
func (s *State) EndingContracts(after, through int64) iter.Seq[Ending] {
	return s.Contracts(ContractFilter{From: After(after), Through: through, FinalOnly: true})
}

// EndingTrials is EndingContracts for trials.
func (s *State) EndingTrials(after, through int64) iter.Seq[Ending] {
	return s.describe(between(s.endings, trialEnding, After(after), through))
}

func (s *State) describe(endings iter.Seq[ending]) iter.Seq[Ending] {
	return func(yield func(Ending) bool) {
		// An account may have hundreds of terms in a row, which share one decoded copy of it.
		var holder *tiersv1.Account
		var decoded entry
		for e := range endings {
			if e.account != decoded {
				holder, decoded = e.account.account(), e.account
			}
			next := Ending{Position: Position{e.second, e.account.id(), int(e.index)}, Holder: holder, Then: e.account.grant(s.Catalog, e.second)}
			if e.kind == contractEnding {
				next.Contract = next.Holder.Contracts[e.index]
			} else {
				next.Subscription = next.Holder.Subscriptions[e.index]
			}
			if !yield(next) {
				return
			}
		}
	}
}
