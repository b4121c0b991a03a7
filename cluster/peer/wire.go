package peer

import (
	"errors"
	"time"

	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
	"example.com/rlsd/internal/meter"
)

// The flat layout of calls and answers, as proto/rlsd/peer/v1 describes it.
const (
	windows       = int(meter.Windows)
	callWidth     = 5
	requestWidth  = 4 + windows
	answerWidth   = 3
	decisionWidth = 4 + 2*windows
)

// With one more group of the longest keys and numbers, a full batch stays within
// the server's limit of 256 KiB on a message.
const (
	maxBatchKeyBytes  = 32 << 10
	maxBatchNumbers   = 8 << 10
	maxBatchTakeBacks = 1024
)

var errMalformedBatch = errors.New("malformed batch from a peer")

func batchIsFull(batch *peerv1.ForwardRequest) bool {
	return len(batch.Keys) >= maxBatchKeyBytes || len(batch.Calls) >= maxBatchNumbers
}

// reserveCalls makes room for that many calls of the usual size.
func reserveCalls(batch *peerv1.ForwardRequest, calls int) {
	const usualKeyBytes = 24
	batch.Keys = make([]byte, 0, min(calls*usualKeyBytes, maxBatchKeyBytes))
	batch.Calls = make([]int64, 0, min(calls*(callWidth+requestWidth), maxBatchNumbers))
}

func appendCall(batch *peerv1.ForwardRequest, id int64, expiry time.Duration, g *Group) {
	n := batch.Calls
	n = append(n, id, expiry.Microseconds(), 2*int64(g.Hops)+number(g.Whole), int64(g.Once), int64(len(g.Requests)))
	for i := range g.Requests {
		r := &g.Requests[i]
		batch.Keys = append(batch.Keys, r.Key...)
		n = append(n, int64(len(r.Key)), int64(r.Kind), int64(r.Mode), r.Cost)
		for _, limit := range r.Limits {
			if limit == meter.Unlimited {
				limit = -1
			}
			n = append(n, limit+1)
		}
	}
	batch.Calls = n
}

// readCalls decodes a whole batch into a few arrays. clockStart is when this replica's clock read zero.
func readCalls(batch *peerv1.ForwardRequest, clockStart time.Time) ([]call, error) {
	var callCount, requestCount int
	for n := batch.Calls; len(n) > 0; callCount++ {
		if len(n) < callWidth || uint64(n[4]) > MaxCounters || len(n) < callWidth+int(n[4])*requestWidth || n[2]/2 < 1 || n[2]/2 > MaxHops {
			return nil, errMalformedBatch
		}
		requestCount, n = requestCount+int(n[4]), n[callWidth+int(n[4])*requestWidth:]
	}
	calls, requests, decisions := make([]call, callCount), make([]meter.Request, requestCount), make([]meter.Decision, requestCount)
	keys, n := string(batch.Keys), batch.Calls
	for i := range calls {
		count := int(n[4])
		calls[i].id, calls[i].Group = n[0], Group{
			Requests: requests[:count:count], Decisions: decisions[:count:count],
			Expiry: clockStart.Add(time.Duration(n[1]) * time.Microsecond), Hops: int(n[2] / 2), Whole: n[2]%2 == 1, Once: uint64(n[3]),
		}
		for j := range count {
			var ok bool
			if keys, ok = readRequest(n[callWidth+j*requestWidth:][:requestWidth], keys, &requests[j]); !ok {
				return nil, errMalformedBatch
			}
		}
		requests, decisions, n = requests[count:], decisions[count:], n[callWidth+count*requestWidth:]
	}
	return calls, nil
}

func readRequest(n []int64, keys string, r *meter.Request) (laterKeys string, ok bool) {
	if uint64(n[0]) > uint64(len(keys)) || uint64(n[1]) >= uint64(meter.Kinds) || uint64(n[2]) >= uint64(meter.Modes) || n[3] < 0 {
		return "", false
	}
	r.Key, r.Kind, r.Mode, r.Cost = keys[:n[0]], meter.Kind(n[1]), meter.Mode(n[2]), n[3]
	for w, limit := range n[4:] {
		if r.Limits[w] = limit - 1; limit <= 0 {
			r.Limits[w] = meter.Unlimited
		}
	}
	return keys[n[0]:], meter.ValidKey(r.Key)
}

func reserveAnswers(calls []call) []int64 {
	size := len(calls) * answerWidth
	for i := range calls {
		size += len(calls[i].Decisions) * decisionWidth
	}
	return make([]int64, 0, size)
}

func appendAnswer(n []int64, c *call) []int64 {
	if c.outcome != Decided {
		return append(n, c.id, int64(c.outcome), 0)
	}
	n = append(n, c.id, int64(Decided), int64(len(c.Decisions)))
	for i := range c.Decisions {
		d := &c.Decisions[i]
		n = append(n, number(d.Allowed)+2*number(d.Charged), int64(d.Binding), d.Wait, d.Second)
		n = append(append(n, d.Used[:]...), d.Reset[:]...)
	}
	return n
}

func eachAnswer(n []int64, visit func(id int64, outcome Outcome, decisions []int64) error) error {
	for len(n) > 0 {
		if len(n) < answerWidth || uint64(n[1]) > uint64(Lost) || uint64(n[2]) > uint64((len(n)-answerWidth)/decisionWidth) {
			return errMalformedBatch
		}
		end := answerWidth + int(n[2])*decisionWidth
		if err := visit(n[0], Outcome(n[1]), n[answerWidth:end]); err != nil {
			return err
		}
		n = n[end:]
	}
	return nil
}

func readDecisions(n []int64, decisions []meter.Decision) error {
	if len(n) != len(decisions)*decisionWidth {
		return errMalformedBatch
	}
	for i := range decisions {
		if uint64(n[1]) >= uint64(windows) {
			return errMalformedBatch
		}
		decisions[i] = meter.Decision{
			Allowed: n[0]&1 != 0, Charged: n[0]&2 != 0, Binding: meter.Window(n[1]), Wait: n[2], Second: n[3],
			Used: [windows]int64(n[4:]), Reset: [windows]int64(n[4+windows:]),
		}
		n = n[decisionWidth:]
	}
	return nil
}

func encodeTakeBack(id int64, verdict Verdict) int64 { return 2*id + number(verdict == TakeBackAll) }

func decodeTakeBack(encoded int64) (id int64, verdict Verdict) {
	if encoded%2 == 1 {
		return encoded / 2, TakeBackAll
	}
	return encoded / 2, TakeBackCharges
}

func number(flag bool) int64 {
	if flag {
		return 1
	}
	return 0
}
