package cluster

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/rlsd/cluster/peer"
)

// askTimeout is how long AskAll waits for a replica, so that a page is not held up by a slow one.
const askTimeout = 2 * time.Second

// Answerer answers a question from what one replica holds in memory. It must change
// nothing, and its answer must be under 4 MiB.
type Answerer = func(ctx context.Context, question []byte) (answer []byte, err error)

// Answer says how this replica answers the questions on a topic.
func (c *Cluster) Answer(topic string, answerer Answerer) { c.answerers.Store(topic, answerer) }

// AskAll puts a question to every replica at once, this one included. It returns the
// answers, and the addresses of the replicas that gave none, both in order of address.
func (c *Cluster) AskAll(ctx context.Context, topic string, question []byte) (answers [][]byte, missing []string) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	askers := map[string]func(context.Context, string, []byte) ([]byte, error){c.config.Address: c.answerHere}
	for address, link := range c.linksByAddress() {
		askers[address] = link.Ask
	}
	addresses := slices.Sorted(maps.Keys(askers))
	replies, failures := make([][]byte, len(addresses)), make([]error, len(addresses))
	var asking sync.WaitGroup
	for i, address := range addresses {
		asking.Go(func() { replies[i], failures[i] = askers[address](ctx, topic, question) })
	}
	asking.Wait()
	for i, address := range addresses {
		if failures[i] != nil {
			c.log.Debug("a replica did not answer a question", "peer", address, "topic", topic, "error", failures[i])
			missing = append(missing, address)
		} else {
			answers = append(answers, replies[i])
		}
	}
	return answers, missing
}

// linksByAddress has every other replica, even those that own nothing.
func (c *Cluster) linksByAddress() map[string]*peer.Link {
	c.mu.Lock()
	defer c.mu.Unlock()
	links := map[string]*peer.Link{}
	for _, p := range c.machine.Peers() {
		links[p.Address] = c.remotes[p.Run].link
	}
	return links
}

func (c *Cluster) answerHere(ctx context.Context, topic string, question []byte) ([]byte, error) {
	answerer, known := c.answerers.Load(topic)
	if !known {
		return nil, fmt.Errorf("this release answers no questions about %q", topic)
	}
	return answerer.(Answerer)(ctx, question)
}
