package cluster_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"
)

// call is what a client saw of one counter. One that failed may have been counted.
type call struct {
	account      string
	began, ended time.Time
	err          error
	admitted     bool
	used         int // the limit, less what the answer said was left
	// spared means that this counter had room, and another one denied the call.
	spared bool
}

func (c call) overlaps(from, until time.Time) bool {
	return c.ended.After(from) && c.began.Before(until)
}

func byAccount(history []call) map[string][]call {
	accounts := map[string][]call{}
	for _, c := range history {
		accounts[c.account] = append(accounts[c.account], c)
	}
	return accounts
}

// lapse is a fault under which counting may be inexact.
type lapse struct {
	// settled is a moment before which every hit had reached every replica.
	settled time.Time
	began   time.Time
	// silenced is when the victim had stopped admitting hits that it could not write.
	silenced time.Time
	// noticed is when the others had stopped forwarding to it.
	noticed   time.Time
	recovered time.Time
	// fatal means that what the victim had not written is gone for good.
	fatal bool
	// repeats is how many more times a call on its way to the victim may be charged.
	repeats int
}

// promise is docs/failures.md as a program, for a window that outlasts the test.
type promise struct {
	limit  int
	lag    time.Duration
	lapses []lapse
	// together means that calls have several counters. One that is denied may hold
	// a charge on the others while it lasts, so no history is linearizable.
	together bool
}

// check holds an account that met no lapse to linearizability, and any other to the bounds.
func (p promise) check(history []call) (err error) {
	for account, calls := range byAccount(history) {
		switch admitted := slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return !c.admitted }); {
		case p.together && !p.metLapse(calls) && len(admitted) > p.limit:
			err = errors.Join(err, fmt.Errorf("%s: over-admission: %d passed:%s", account, len(admitted), describe(calls)))
		case p.together || p.metLapse(calls):
			err = errors.Join(err, p.checkBounds(calls))
		case !p.linearizable(calls):
			err = errors.Join(err, fmt.Errorf("%s: no single counter gives these answers:%s", account, describe(calls)))
		}
	}
	return err
}

func (p promise) metLapse(calls []call) bool {
	return slices.ContainsFunc(p.lapses, func(l lapse) bool {
		return slices.ContainsFunc(calls, func(c call) bool { return c.overlaps(l.settled, l.recovered) })
	})
}

func (p promise) linearizable(calls []call) bool {
	var operations []porcupine.Operation
	for _, c := range calls {
		operation := porcupine.Operation{Call: int64(c.began.Sub(calls[0].began)), Return: int64(c.ended.Sub(calls[0].began)), Output: c}
		if c.err != nil {
			// It may take effect at any later time, and the very end is as good as never.
			operation.Return = math.MaxInt64
		}
		operations = append(operations, operation)
	}
	return porcupine.CheckOperationsTimeout(porcupine.Model{
		Init: func() any { return 0 },
		Step: func(state, _, output any) (bool, any) {
			c, used := output.(call), min(state.(int)+1, p.limit)
			return c.err != nil || c.admitted == (state.(int) < p.limit) && c.used == used, used
		},
	}, operations, time.Minute) == porcupine.Ok
}

// checkBounds compares the usage in each answer with the hits that it must
// include, and with those that it may.
func (p promise) checkBounds(calls []call) error {
	for _, c := range calls {
		least, most := 0, 0
		for _, other := range calls {
			if other.admitted && other.ended.Before(c.began) && !p.mayMiss(c, other) {
				least++
			}
			if other.began.Before(c.ended) {
				most += p.mostCharged(other)
			}
			if other.spared && other.overlaps(c.began, c.ended) {
				most++
			}
		}
		switch {
		case c.err != nil, c.spared:
		case c.admitted && c.used <= least:
			return fmt.Errorf("%s: over-admission: hit %d came after %d that had to be known:%s", c.account, c.used, least, describe(calls))
		case c.used > most || !c.admitted && c.used < p.limit:
			return fmt.Errorf("%s: under-admission: %d used after at most %d:%s", c.account, c.used, most, describe(calls))
		}
	}
	return nil
}

// mayMiss says whether c may be decided without knowing of an earlier hit.
func (p promise) mayMiss(c, hit call) bool {
	return slices.ContainsFunc(p.lapses, func(l lapse) bool {
		unwritten := hit.overlaps(l.began.Add(-p.lag), l.silenced) && (l.fatal || c.began.Before(l.recovered))
		onItsWay := c.overlaps(l.began, l.recovered) && hit.ended.After(c.began.Add(-p.lag))
		return hit.ended.After(l.settled) && (unwritten || onItsWay)
	})
}

// mostCharged allows for a call that was on its way to the victim, and was decided again elsewhere.
func (p promise) mostCharged(c call) (charges int) {
	if c.admitted || c.err != nil {
		charges++
	}
	for _, l := range p.lapses {
		if c.overlaps(l.began, l.noticed) {
			charges += l.repeats
		}
	}
	return charges
}

// describe leaves out the denials that follow one another.
func describe(calls []call) (text string) {
	for i, c := range calls {
		if i == 0 || c.admitted || c.spared || c.err != nil || calls[i-1].admitted {
			text += fmt.Sprintf("\n  %s +%-8v admitted=%v used=%d", c.began.UTC().Format("15:04:05.000"),
				c.ended.Sub(c.began).Round(time.Millisecond), c.admitted, c.used)
		}
		if c.err != nil {
			text += " " + c.err.Error()
		}
	}
	return text
}

func TestTheCheckerRejectsBadHistories(t *testing.T) {
	at := time.UnixMilli
	passed := func(millis int64, used int) call {
		return call{began: at(millis), ended: at(millis + 10), admitted: true, used: used}
	}
	denied := func(millis int64) call { return call{began: at(millis), ended: at(millis + 10), used: 2} }
	failed := func(millis int64) call {
		return call{began: at(millis), ended: at(millis + 10), err: errors.New("reset")}
	}
	freeze := lapse{settled: at(100), began: at(1000), silenced: at(1001), noticed: at(1400), recovered: at(3000), repeats: 1}
	crash := freeze
	crash.fatal = true

	for name, test := range map[string]struct {
		lapses  []lapse
		history []call
		verdict string
	}{
		"exact":                           {nil, []call{passed(0, 1), passed(20, 2), denied(40)}, ""},
		"parallel calls in either order":  {nil, []call{passed(0, 2), passed(5, 1)}, ""},
		"a failed call that counted":      {nil, []call{failed(0), passed(20, 2)}, ""},
		"a failed call that did not":      {nil, []call{failed(0), passed(20, 1), passed(40, 2)}, ""},
		"one too many":                    {nil, []call{passed(0, 1), passed(20, 2), passed(40, 2)}, "no single counter"},
		"the same remaining twice":        {nil, []call{passed(0, 1), passed(5, 1)}, "no single counter"},
		"a hit counted twice":             {nil, []call{passed(0, 1), denied(20)}, "no single counter"},
		"an answer from the future":       {nil, []call{passed(0, 2), passed(20, 1)}, "no single counter"},
		"a lapse at another time":         {[]lapse{crash}, []call{passed(4000, 1), passed(4020, 1)}, "no single counter"},
		"a crash forgets its last moment": {[]lapse{crash}, []call{passed(900, 1), passed(4000, 1)}, ""},
		"a crash forgets more":            {[]lapse{crash}, []call{passed(500, 1), passed(4000, 1)}, "over-admission"},
		"a freeze hides its last moment":  {[]lapse{freeze}, []call{passed(900, 1), passed(2000, 1), denied(4000)}, ""},
		"a freeze forgets":                {[]lapse{freeze}, []call{passed(900, 1), passed(4000, 1)}, "over-admission"},
		"a stale copy admits":             {[]lapse{freeze}, []call{passed(1500, 1), passed(1520, 2), passed(2900, 1)}, "over-admission"},
		"a call in flight counts twice":   {[]lapse{freeze}, []call{passed(995, 1), denied(4000)}, ""},
		"a later call counts twice":       {[]lapse{freeze}, []call{passed(2000, 1), denied(4000)}, "under-admission"},
	} {
		err := promise{limit: 2, lag: 250 * time.Millisecond, lapses: test.lapses}.check(test.history)
		if test.verdict == "" {
			require.NoError(t, err, name)
		} else {
			require.ErrorContains(t, err, test.verdict, name)
		}
	}
}
