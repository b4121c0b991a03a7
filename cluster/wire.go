package cluster

import (
	"errors"

	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
	"example.com/rlsd/internal/meter"
)

// The flat layout of calls and answers, as proto/rlsd/peer/v1 describes it.
const (
	callWidth   = 11
	answerWidth = 16
)

var errMalformedBatch = errors.New("malformed batch from a peer")

type call struct {
	id   int64
	hops int
	meter.Request
}

type answer struct {
	id     int64
	result outcome
	meter.Decision
}

func appendCall(batch *peerv1.ForwardRequest, id int64, hops int, r *meter.Request) {
	batch.Accounts = append(batch.Accounts, r.Key...)
	batch.Calls = append(batch.Calls, id, int64(len(r.Key)), int64(r.Kind), 2*int64(hops),
		r.Cost, r.Second, r.Limits[meter.Second], r.Limits[meter.Minute], r.Limits[meter.Hour], r.Limits[meter.Day], r.Limits[meter.Month])
}

func eachCall(batch *peerv1.ForwardRequest, visit func(call)) error {
	accounts := string(batch.Accounts)
	for n := batch.Calls; len(n) > 0; n = n[callWidth:] {
		if len(n) < callWidth || n[1] < 1 || n[1] > int64(min(len(accounts), meter.MaxAccountBytes)) ||
			uint64(n[2]) > uint64(meter.Reset) || n[3]/2 < 1 || n[3]/2 > maxHops || min(n[4], n[5], n[6], n[7], n[8]) < 0 {
			return errMalformedBatch
		}
		visit(call{n[0], int(n[3] / 2), meter.Request{
			Key: accounts[:n[1]], Kind: meter.Kind(n[2]),
			Cost: n[4], Second: n[5], Limits: meter.Limits(n[6:callWidth]),
		}})
		accounts = accounts[n[1]:]
	}
	return nil
}

func appendAnswer(answers []int64, a answer) []int64 {
	answers = append(answers, a.id, int64(a.result), number(a.Allowed), int64(a.Binding), a.Wait, a.Second)
	return append(append(answers, a.Used[:]...), a.Reset[:]...)
}

func eachAnswer(n []int64, visit func(answer)) error {
	for ; len(n) > 0; n = n[answerWidth:] {
		if len(n) < answerWidth || uint64(n[3]) >= uint64(meter.Windows) {
			return errMalformedBatch
		}
		visit(answer{n[0], outcome(n[1]), meter.Decision{
			Allowed: n[2] == 1, Binding: meter.Window(n[3]), Wait: n[4], Second: n[5],
			Used: [meter.Windows]int64(n[6:11]), Reset: [meter.Windows]int64(n[11:answerWidth]),
		}})
	}
	return nil
}

func number(flag bool) int64 {
	if flag {
		return 1
	}
	return 0
}
