// Package throttling answers "why am I getting 429s?". Each replica knows only the calls that
// it answered itself, so this package asks them all, adds up their denials and their rules'
// hits, and checks each cause against the limits and the usage as they are now.
package throttling

import (
	"bytes"
	"context"
	"encoding/gob"
	"strings"
	"time"

	"example.com/rlsd/cluster"
	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/internal/denials"
	"example.com/rlsd/tiers/rules"
	"example.com/rlsd/tiers/store"
)

const (
	denialsTopic = "denials"
	trafficTopic = "rule-traffic"
	// patience is how long a replica that hangs can hold up a page.
	patience = time.Second
)

// Reader reads the recent denials of the whole cluster.
type Reader struct {
	Cluster *cluster.Cluster
	Store   *store.Store
	Rules   *rules.Registry
	Now     func() time.Time
}

// ruleName is the same on every replica.
type ruleName struct{ Domain, ID string }

// Serve makes this replica answer the readers of all replicas, from its own log and rules.
func (r Reader) Serve(log *denials.Log) {
	answer(r.Cluster, denialsTopic, func(query denials.Query) []denials.Record { return log.Records(query, r.Now().Unix()) })
	answer(r.Cluster, trafficTopic, func(names []ruleName) []rules.Traffic {
		traffic := make([]rules.Traffic, len(names))
		for i, name := range names {
			if domain := r.Rules.Domain([]byte(name.Domain)); domain != nil && domain.Rule(name.ID) != nil {
				traffic[i] = domain.Rule(name.ID).Traffic()
			}
		}
		return traffic
	})
}

// Records adds up the replicas' records, with the most frequent cause first. silent counts the replicas that did not answer.
func (r Reader) Records(ctx context.Context, query denials.Query) (records []denials.Record, silent int32) {
	answers, silent := askAll[[]denials.Record](ctx, r.Cluster, denialsTopic, query)
	return query.Merge(answers...), silent
}

// ByAccount groups records by their account. With a meter, it keeps only the denials by limits on that meter.
func ByAccount(records []denials.Record, meter string) map[string][]denials.Record {
	grouped := map[string][]denials.Record{}
	for _, record := range records {
		if meter == "" || strings.EqualFold(meter, record.Limit.Meter) {
			grouped[record.Account] = append(grouped[record.Account], record)
		}
	}
	return grouped
}

// AddTraffic gives each of the rules the hits that all replicas have seen. It returns how many replicas did not answer.
func (r Reader) AddTraffic(ctx context.Context, listed ...*adminv1.Rule) (silent int32) {
	if len(listed) == 0 {
		return 0
	}
	var names []ruleName
	for _, rule := range listed {
		names = append(names, ruleName{rule.Domain, rule.Id})
		rule.Traffic = &adminv1.RuleTraffic{}
	}
	answers, silent := askAll[[]rules.Traffic](ctx, r.Cluster, trafficTopic, names)
	for _, answer := range answers {
		for i, hits := range answer[:min(len(answer), len(listed))] {
			sum := listed[i].Traffic
			sum.Allowed += int64(hits[rules.Allowed] + hits[rules.NearLimit])
			sum.Denied += int64(hits[rules.Denied])
			sum.ShadowDenied += int64(hits[rules.ShadowDenied])
		}
	}
	return silent
}

// Questions and answers are never stored, and travel as gob, which passes over the fields that another release adds.

func answer[Question, Answer any](c *cluster.Cluster, topic string, respond func(Question) Answer) {
	c.Answer(topic, func(_ context.Context, encoded []byte) ([]byte, error) {
		question, err := decode[Question](encoded)
		if err != nil {
			return nil, err
		}
		return encode(respond(question)), nil
	})
}

func askAll[Answer any](ctx context.Context, c *cluster.Cluster, topic string, question any) (answers []Answer, silent int32) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	replies, missing := c.AskAll(ctx, topic, encode(question))
	for _, reply := range replies {
		if answer, err := decode[Answer](reply); err == nil {
			answers = append(answers, answer)
		}
	}
	return answers, int32(len(missing) + len(replies) - len(answers))
}

func encode(value any) []byte {
	var encoded bytes.Buffer
	_ = gob.NewEncoder(&encoded).Encode(value) // It fails only for a kind of value that this package has none of.
	return encoded.Bytes()
}

func decode[T any](encoded []byte) (value T, err error) {
	err = gob.NewDecoder(bytes.NewReader(encoded)).Decode(&value)
	return value, err
}
