package steward

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"dynonode/coordinator/feed"
	"dynonode/coordinator/group"
	"dynonode/coordinator/paxos"
	"dynonode/coordinator/replica"
	"dynonode/gossip"
	"dynonode/internal/peer"
	"dynonode/ring"
	"dynonode/storage"
)

const (
	// resendInterval is how often an entry that is not committed goes again to replicas that have failed.
	resendInterval = 20 * time.Millisecond
	// hopelessAfter is how long the steward goes on while no quorum could come of the answers that are due.
	hopelessAfter = 250 * time.Millisecond
	// earlyNoticeBytes is the size of deltas from which their merge takes far longer than a notice of their commit.
	earlyNoticeBytes = 16 << 10
	// bulkyBytes is the size of entry that an idle steward pushes out of the replicas' memory and logs.
	bulkyBytes = 256 << 10
)

// follower is what the steward knows of another replica.
type follower struct {
	// sent is the last entry that it was sent. It holds that unless failed is set.
	sent   paxos.Position
	failed atomic.Bool
	cold   atomic.Bool
	// hinted is the last entry that it has a hint of.
	hinted atomic.Pointer[paxos.Entry]
}

func (t *term) follower(id ring.NodeID) *follower {
	if t.followers[id] == nil {
		t.followers[id] = new(follower)
	}
	return t.followers[id]
}

// flight is an entry on its way to the replicas. Their answers may come long after its commit.
type flight struct {
	courier  Courier
	group    *group.Group
	proposal replica.Proposal
	issued   uint32
	// short and whole are the proposal's wire forms, without and with the previous entry.
	// buffer is memory for short.
	short, whole, buffer []byte
	// votes has room for one answer from each node, and none is asked while it owes one.
	votes   chan vote
	matches chan<- match // nil unless the proposal has an offer

	mu        sync.Mutex
	committed bool
	missed    map[*gossip.Node]*follower
}

type vote struct {
	from ring.NodeID
	err  error
}

var errNotAccepted = errors.New("the replica did not accept the entry")

// commit returns once a quorum has synced the entry, and the local replica has merged it. After an
// error nobody knows whether it is committed, and the next steward finds out. reply is called if it is.
func (t *term) commit(m paxos.Accept, issued uint32, offer *replica.Offer, authors feed.Authors, reply func(*feed.Delivery)) error {
	members := t.members()
	size := m.Entry.Size()
	extra := allowance.For(size + m.Previous.Size())
	t.begin(extra)
	f := &flight{
		courier: t.Courier, group: t.group, issued: issued, proposal: replica.Proposal{Group: t.group.ID, Accept: m, Offer: offer},
		votes: make(chan vote, len(members.All)+1), buffer: t.encoded,
	}
	if offer != nil {
		f.matches = t.warming.expect(len(members.All))
	}

	// The steward's own replica comes first, and counts like any other: once it has synced.
	deadline := time.Now().Add(max(t.PeerTimeout, t.RequestTimeout) + extra)
	self := members.View.Self
	err := t.Replica.Accept(f.proposal, issued, storage.Prompt, deadline, func(ack replica.Ack, err error) { f.hear(self, nil, ack, err) })
	if err != nil {
		return err
	}
	if err := t.gather(f, members, deadline); err != nil {
		return err
	}

	if f.short != nil && size < bulkyBytes {
		t.encoded = f.short
	}
	t.unannounced = f
	t.bulky = max(t.bulky-1, 0)
	if size >= bulkyBytes {
		t.bulky = 2
	}
	news := t.Feed.Announce(members, m, authors)
	err = t.Replica.Commit(t.group.ID, m.Position, func() { reply(news) })
	f.hintMissed()
	t.Courier.Ship(members, m.Entry.Epoch, m.Entry.NewDeltas())
	return err
}

// commitOwn commits an entry that no client is waiting for.
func (t *term) commitOwn(m paxos.Accept, issued uint32) error {
	return t.commit(m, issued, nil, nil, func(*feed.Delivery) {})
}

// gather sends the entry until a quorum has accepted it.
func (t *term) gather(f *flight, members *group.Members, deadline time.Time) error {
	// due has the nodes that have accepted, or owe an answer.
	due := t.send(f, members, members.OnlySelf(), deadline)
	cause := group.ErrOutOfReach
	hopefulAt := time.Now()
	resend := time.NewTicker(resendInterval)
	defer resend.Stop()

	for {
		select {
		case v := <-f.votes:
			if v.err == nil {
				if t.proposer.Accepted(v.from, f.proposal.Position, members.Quorum) {
					return nil
				}
				continue
			}
			if v.from == members.Self() {
				return v.err
			}
			cause = fmt.Errorf("too few replicas answered (%s: %w)", members.View.Node(v.from).Name, v.err)
			due = slices.DeleteFunc(due, func(id ring.NodeID) bool { return id == v.from })
			if errors.Is(v.err, errNotAccepted) && !members.Quorum.MetBy(due) {
				due = t.send(f, members, due, deadline) // it only lacks the previous entry
			}
		case now := <-resend.C:
			if members.Quorum.MetBy(due) {
				hopefulAt = now
			}
			if now.After(deadline) || now.Sub(hopefulAt) > hopelessAfter {
				return cause
			}
			due = t.send(f, members, due, deadline)
		case <-t.ctx.Done():
			return t.ended()
		}
	}
}

// send sends the entry to the replicas that are not among due, and returns due with them.
func (t *term) send(f *flight, members *group.Members, due []ring.NodeID, deadline time.Time) []ring.NodeID {
	// Only as many as the quorum needs are asked to sync at once. The others do it with their next
	// write, or in a few milliseconds.
	var needed []ring.NodeID
	for _, node := range members.Nearest(members.Voters, t.favourite(members)) {
		if members.Quorum.Wants(node.ID, needed) {
			needed = append(needed, node.ID)
		}
	}
	for _, node := range members.All {
		if slices.Contains(due, node.ID) {
			continue
		}
		state := t.follower(node.ID)
		if !slices.Contains(members.Voters, node) || !node.Reachable() {
			state.failed.Store(true)
			state.cold.Store(false)
			f.miss(node, state)
			continue
		}
		payload := f.encodeFor(state)
		replica.SetPace(payload, storage.Pace(!slices.Contains(needed, node.ID)))
		due = append(due, node.ID)
		m := peer.Message{Op: peer.OpEntry, Epoch: f.issued, Deadline: deadline, Payload: payload, Elastic: true}
		t.Caller.Send(node, m, func(payload []byte, err error) {
			var ack replica.Ack
			if err == nil {
				ack, err = replica.ReadAck(payload)
			}
			f.hear(node, state, ack, err)
		})
	}
	return due
}

// favourite returns a follower that took its last entry. If it can, it spares the one whose clients are
// writing: that node has the most to do.
func (t *term) favourite(members *group.Members) (id ring.NodeID) {
	for _, node := range members.Voters {
		if node.Peer != nil && !t.follower(node.ID).failed.Load() && (id == 0 || id == t.lastSender) {
			id = node.ID
		}
	}
	return id
}

// encodeFor leaves out the previous entry if the follower should hold it.
func (f *flight) encodeFor(state *follower) []byte {
	failed := state.failed.Swap(false)
	holds := !failed && state.sent == f.proposal.PreviousID
	state.sent = f.proposal.Entry.ID
	if holds {
		if f.short == nil {
			short := f.proposal
			short.Accept = short.Short()
			f.short = short.Encode(f.buffer)
		}
		return f.short
	}
	if f.whole == nil {
		f.whole = f.proposal.Encode(nil)
	}
	return f.whole
}

// hear takes a replica's answer, on any goroutine. state is nil for the local one.
func (f *flight) hear(node *gossip.Node, state *follower, ack replica.Ack, err error) {
	if err == nil && !ack.Accepted() {
		f.group.Heard(ack.Promised)
		err = errNotAccepted
	}
	if err == nil && ack.Matched != nil {
		f.matches <- match{node.ID, ack.Matched}
	}
	if state != nil {
		state.cold.Store(err == nil && ack.Cold)
		if err != nil {
			state.failed.Store(true)
			f.miss(node, state)
		} else {
			f.unmiss(node)
		}
	}
	f.votes <- vote{node.ID, err}
}

// miss notes that a replica has not got the entry. It gets a hint, but not before the entry is committed.
func (f *flight) miss(node *gossip.Node, state *follower) {
	f.mu.Lock()
	committed := f.committed
	if !committed {
		if f.missed == nil {
			f.missed = map[*gossip.Node]*follower{}
		}
		f.missed[node] = state
	}
	f.mu.Unlock()
	if committed {
		f.hint(node, state)
	}
}

func (f *flight) unmiss(node *gossip.Node) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.missed, node)
}

func (f *flight) hintMissed() {
	f.mu.Lock()
	missed := f.missed
	f.missed = nil
	f.committed = true
	f.mu.Unlock()
	for node, state := range missed {
		f.hint(node, state)
	}
}

// hint covers the previous entry too. The replica may have that pending, and will drop it.
func (f *flight) hint(node *gossip.Node, state *follower) {
	previous, entry := f.proposal.Previous, f.proposal.Entry
	hinted := state.hinted.Swap(entry)
	if hinted == entry {
		return
	}
	if previous != nil && previous != hinted {
		f.courier.Hint(node, previous.Epoch, previous.Deltas)
	}
	f.courier.Hint(node, entry.Epoch, entry.Deltas)
}

// announceEarly has the replicas merge a long entry while the steward runs the next round. They would otherwise
// do it when that round's entry arrives, and the commit would wait for it.
func (t *term) announceEarly() {
	if t.unannounced != nil && len(t.unannounced.proposal.Entry.Deltas) >= earlyNoticeBytes {
		t.announce()
	}
}

// announce tells the replicas of the latest commit, so that they merge it.
func (t *term) announce() {
	f := t.unannounced
	if f == nil {
		return
	}
	t.unannounced = nil
	members := t.members()
	notice := peer.Message{
		Op: peer.OpCommit, Epoch: members.View.Epoch, Deadline: time.Now().Add(t.PeerTimeout),
		Payload: replica.EncodeCommit(t.group.ID, f.proposal.Position), Elastic: true,
	}
	for _, node := range members.Voters {
		if node.Peer == nil {
			continue
		}
		state := t.follower(node.ID)
		t.Caller.Send(node, notice, func(_ []byte, err error) {
			if err != nil {
				f.hint(node, state)
			}
		})
	}
}
