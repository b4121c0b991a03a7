package bench

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"strings"

	ratelimitv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// messagePrefix is the length of gRPC's compression flag and message size.
const messagePrefix = 5

const gubernatorPath = "/pb.gubernator.V1/GetRateLimits"

type outcome int

const (
	failed outcome = iota
	admitted
	denied
	outcomes
)

// counts is how many decisions had each outcome.
type counts [outcomes]int64

// Protocol is one kind of call: its encoded request, and how to read the answer.
type Protocol struct {
	path      string
	request   []byte
	accountAt []int // where request holds an account id
	judge     func(response []byte) outcome

	// A batch holds several decisions, and split takes the first one's answer off its response.
	decisions int
	split     func(response []byte) (first, rest []byte)
}

func newProtocol(path string, message []byte, judge func([]byte) outcome) Protocol {
	p := Protocol{path: path, judge: judge, decisions: 1, split: func(response []byte) (_, _ []byte) { return response, nil }}
	p.request = append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)
	for at := range p.request {
		if bytes.HasPrefix(p.request[at:], []byte(blankAccount)) {
			p.accountAt = append(p.accountAt, at)
		}
	}
	return p
}

// fill gives each decision in a copy of the request the next account.
func (p Protocol) fill(request []byte, accounts *deck) {
	var account int
	for i, at := range p.accountAt {
		if i%(len(p.accountAt)/p.decisions) == 0 {
			account = accounts.deal()
		}
		setAccount(request[at:], account)
	}
}

func (p Protocol) count(response []byte) (c counts) {
	for range p.decisions {
		var one []byte
		one, response = p.split(response)
		c[p.judge(one)]++
	}
	return c
}

// ShouldRateLimit calls Envoy's rate-limit API with a descriptor for each entry.
// An entry is KEY=VALUE, or a KEY alone, whose value is the account.
func ShouldRateLimit(domain string, entries []string) (Protocol, error) {
	request := &rlsv3.RateLimitRequest{Domain: domain}
	for _, entry := range entries {
		key, value, _ := strings.Cut(entry, "=")
		request.Descriptors = append(request.Descriptors, &ratelimitv3.RateLimitDescriptor{
			Entries: []*ratelimitv3.RateLimitDescriptor_Entry{{Key: key, Value: cmp.Or(value, blankAccount)}},
		})
	}
	message, err := proto.Marshal(request)
	if err != nil {
		return Protocol{}, fmt.Errorf("encode the domain and descriptors: %w", err)
	}
	return newProtocol(rlsv3.RateLimitService_ShouldRateLimit_FullMethodName, message, func(response []byte) outcome {
		const overallCode = 1
		switch rlsv3.RateLimitResponse_Code(varintField(response, overallCode)) {
		case rlsv3.RateLimitResponse_OK:
			return admitted
		case rlsv3.RateLimitResponse_OVER_LIMIT:
			return denied
		default:
			return failed
		}
	}), nil
}

// Check calls Envoy's ext_authz API with an API key.
func Check(key string) (Protocol, error) {
	message, err := proto.Marshal(&authv3.CheckRequest{Attributes: &authv3.AttributeContext{
		Request: &authv3.AttributeContext_Request{Http: &authv3.AttributeContext_HttpRequest{
			Method:  "GET",
			Path:    "/listings",
			Headers: map[string]string{"authorization": "API " + key, "x-request-id": requestID},
		}},
	}})
	if err != nil {
		return Protocol{}, fmt.Errorf("encode the key: %w", err)
	}
	return newProtocol(authv3.Authorization_Check_FullMethodName, message, func(response []byte) outcome {
		const status, code = 1, 1
		for value := range fields(response, status) {
			if codes.Code(varintField(value, code)) != codes.OK {
				return denied
			}
		}
		return admitted
	}), nil
}

// Gubernator calls GetRateLimits with the three windows. Its callers send the
// limits with each call, so these are ones that no run reaches.
func Gubernator() Protocol {
	const requests, name, uniqueKey, hits, limit, durationMillis = 1, 1, 2, 3, 4, 5
	var message []byte
	for window, millis := range map[string]uint64{"minute": 60e3, "hour": 3600e3, "day": 86400e3} {
		one := appendBytes(nil, name, []byte(window))
		one = appendBytes(one, uniqueKey, []byte(blankAccount))
		one = appendVarint(one, hits, 1)
		one = appendVarint(one, limit, roomyLimit)
		one = appendVarint(one, durationMillis, millis)
		message = appendBytes(message, requests, one)
	}
	return newProtocol(gubernatorPath, message, func(response []byte) outcome {
		const responses, overLimit, errorText = 1, 1, 5
		result := failed
		for one := range fields(response, responses) {
			for range fields(one, errorText) {
				return failed
			}
			if varintField(one, overLimit) != 0 {
				result = denied
			} else if result != denied {
				result = admitted
			}
		}
		return result
	})
}

func appendBytes(b []byte, field protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(b, field, protowire.BytesType), value)
}

func appendVarint(b []byte, field protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.VarintType), value)
}

// fields yields each value of one field, without decoding the rest of the message.
func fields(message []byte, want protowire.Number) func(yield func([]byte) bool) {
	return func(yield func([]byte) bool) {
		for len(message) > 0 {
			field, kind, length := protowire.ConsumeField(message)
			if length < 0 {
				return
			}
			if field == want {
				value := message[protowire.SizeTag(field):length]
				if kind == protowire.BytesType {
					value, _ = protowire.ConsumeBytes(value)
				}
				if !yield(value) {
					return
				}
			}
			message = message[length:]
		}
	}
}

func varintField(message []byte, field protowire.Number) uint64 {
	for value := range fields(message, field) {
		number, _ := protowire.ConsumeVarint(value)
		return number
	}
	return 0
}
