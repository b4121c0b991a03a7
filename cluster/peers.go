package cluster

import (
	"google.golang.org/grpc"

	journalv1 "example.com/rlsd/gen/rlsd/journal/v1"
	peerv1 "example.com/rlsd/gen/rlsd/peer/v1"
)

// peer is another replica, as this one sees it.
type peer struct {
	address string
	member  *journalv1.Member
	link    *link
	conn    *grpc.ClientConn
	client  peerv1.PeerServiceClient
	retired chan struct{}

	// Guarded by Cluster.mu.
	listed    bool // etcd has its member key
	reachable bool
	// passedOver lasts until the peer claims: only then are its accounts handed back.
	passedOver bool
	claims     uint64 // the number of its latest claim here
	standing   *peerv1.Standing
}

func (p *peer) isRetired() bool {
	select {
	case <-p.retired:
		return true
	default:
		return false
	}
}

// memberChanged applies one member key; member is nil if it was deleted.
func (c *Cluster) memberChanged(address string, member *journalv1.Member) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.setMember(address, member)
	c.publish()
}

// membersListed applies a whole listing of the member keys.
func (c *Cluster) membersListed(members map[string]*journalv1.Member) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.setMember(c.config.Address, members[c.config.Address])
	for address := range c.peers {
		c.setMember(address, members[address])
	}
	for address, member := range members {
		c.setMember(address, member)
	}
	c.publish()
}

func (c *Cluster) setMember(address string, member *journalv1.Member) {
	if address == c.config.Address {
		if c.listed = member.GetIncarnation() == c.self.Incarnation; !c.listed {
			nudge(c.unlisted)
		}
		return
	}
	if p := c.peers[address]; p != nil {
		if member == nil && !p.passedOver {
			// Its lease ran out, yet it answers. After an outage of etcd that
			// happens to every member, and each has counts that only it knows.
			p.listed = false
			return
		}
		if member.GetIncarnation() == p.member.Incarnation && !member.GetLeft() {
			p.listed = true
			return
		}
		c.retire(p)
	}
	if member == nil || member.Left {
		return
	}
	conn, err := c.dial(address)
	if err != nil {
		c.log.Error("cannot use a member's address", "peer", address, "error", err)
		return
	}
	p := &peer{
		address: address, member: member, link: newLink(), conn: conn, client: peerv1.NewPeerServiceClient(conn),
		retired: make(chan struct{}), listed: true, reachable: true,
	}
	c.peers[address] = p
	c.log.Info("a replica joined", "peer", address)
	c.links.Go(func() { c.keepStream(p) })
}

// retire forgets a peer. Its stream stays until the calls on it are answered.
func (c *Cluster) retire(p *peer) {
	c.log.Info("a replica left", "peer", p.address)
	delete(c.peers, p.address)
	close(p.retired)
}

func (c *Cluster) hangUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.peers {
		close(p.retired)
	}
	clear(c.peers)
	c.role = left
	c.publish()
}

func (c *Cluster) peerLost(p *peer, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p.reachable && !p.isRetired() {
		c.log.Warn("passing over a replica", "peer", p.address, "cause", cause)
		p.reachable, p.standing = false, nil
		c.passOver(p)
	}
}

func (c *Cluster) peerHeard(p *peer, standing *peerv1.Standing) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p.isRetired() {
		return
	}
	p.standing = standing
	if !p.reachable {
		c.log.Info("a replica answers again", "peer", p.address)
		p.reachable = true
		p.link.setOpen(true)
		c.publish()
	}
	// An answer from before its claim may arrive after it.
	if standing.Standby && !p.passedOver && standing.Claims >= p.claims {
		c.passOver(p)
	}
	if standing.AwaitsClaim && c.role == owning {
		nudge(c.claimWanted)
	}
}

func (c *Cluster) passOver(p *peer) {
	if p.passedOver = true; !p.listed {
		c.retire(p)
	}
	c.publish()
}

// peerByIncarnation is called with c.mu held.
func (c *Cluster) peerByIncarnation(incarnation string) *peer {
	for _, p := range c.peers {
		if p.member.Incarnation == incarnation {
			return p
		}
	}
	return nil
}

func (c *Cluster) reachablePeers() (peers []*peer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.peers {
		if p.reachable {
			peers = append(peers, p)
		}
	}
	return peers
}
