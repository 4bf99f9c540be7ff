package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"dynonode/gossip/roster"
	"dynonode/ring"
	"dynonode/test/linear"
)

// A cluster that refuses every request breaks no promise about its data. So a request is
// also owed an answer if its node could reach the replicas that its level needs. That is
// judged from what the simulator did to links, processes and disks, never from what the
// nodes believed.

// noticeTime is how long a part must have been mended before a request may rely on it. Nodes
// learn of the mending from their next heartbeat, and a process needs a moment to start.
func noticeTime(n *Node) time.Duration { return n.Config.GossipInterval + 100*time.Millisecond }

// tally counts the requests that were owed an answer.
type tally struct {
	owed   int
	failed []*linear.Op
}

// progress is how the requests of a schedule have fared.
type progress struct {
	sent         int
	faulty, calm tally
	// late has the requests that outlived their deadline on a node that was running.
	late []*linear.Op
}

func (p progress) String() string {
	return fmt.Sprintf("%d requests; of those owed an answer, %d of %d failed under faults, and %d of %d in the calm",
		p.sent, len(p.faulty.failed), p.faulty.owed, len(p.calm.failed), p.calm.owed)
}

func (p progress) complaints() (found []complaint) {
	complain := func(kind string, ops []*linear.Op, text string) {
		ops = ops[:min(len(ops), 8)]
		found = append(found, newComplaint(kind, text+":\n"+linear.Format(ops), ops))
	}
	// One in ten means little among a handful, so it counts as if there were at least this many.
	const leastSample = 50
	if 10*len(p.faulty.failed) > max(p.faulty.owed, leastSample) {
		complain("progress", p.faulty.failed, fmt.Sprintf("%d of %d requests failed though their node reached a majority, such as", len(p.faulty.failed), p.faulty.owed))
	}
	if len(p.calm.failed) > 0 {
		complain("calm", p.calm.failed, fmt.Sprintf("%d of %d requests failed after the faults had ended, such as", len(p.calm.failed), p.calm.owed))
	}
	if p.calm.owed == 0 {
		complain("calm", nil, "no request was sent after the faults had ended")
	}
	if len(p.late) > 0 {
		complain("deadline", p.late, fmt.Sprintf("%d requests outlived their deadline, such as", len(p.late)))
	}
	return found
}

func (tr *trial) judgeProgress() progress {
	p := progress{sent: len(tr.requests)}
	paths := reach{c: tr.c, rings: map[uint32]*ring.Ring{}}
	for _, r := range tr.requests {
		running := tr.c.troubles.sound(processOf(r.node), r.span)
		connected := r.limit > 0
		if running && connected && (r.lost() || r.end.Sub(r.start) > r.limit) {
			p.late = append(p.late, r.ops[0])
		}

		count := &p.faulty
		if r.calm {
			count = &p.calm
		}
		// In the calm nothing is in the way, and only a node that has left may fail.
		if r.calm && !running || !r.calm && !paths.suffice(r) {
			continue
		}
		count.owed++
		if i := slices.IndexFunc(r.ops, func(op *linear.Op) bool { return !op.Answered() }); i >= 0 {
			count.failed = append(count.failed, r.ops[i])
		}
	}
	return p
}

// reach works out which replicas a node could reach.
type reach struct {
	c     *Cluster
	rings map[uint32]*ring.Ring // by the epoch that placed the members
}

// suffice reports whether the node of a request could reach enough replicas of each of its
// keys, for all of its lifetime.
func (p reach) suffice(r *request) bool {
	during := span{r.start.Add(-noticeTime(r.node)), r.end}
	if !p.c.troubles.sound(processOf(r.node), during) || !p.c.troubles.sound(dataOf(r.node), during) {
		return false
	}
	if !p.c.troubles.sound(readinessOf(r.node), r.span) {
		return false
	}
	for _, saved := range p.c.rosters.during(during, r.node) {
		if !slices.ContainsFunc(saved.Members, func(m roster.Member) bool { return m.Name == r.node.Name && m.Lifecycle == roster.Settled }) {
			return false
		}
		for _, key := range r.keys {
			sets := p.ringOf(saved).Group(ring.SlotOf([]byte(key))).Sets
			if !p.sufficeFor(r, saved, sets, during) {
				return false
			}
		}
	}
	return true
}

// sufficeFor is suffice for the replicas of one key. While its slot moves, a data centre
// has two sets of them, and the level must be met in both.
func (p reach) sufficeFor(r *request, saved roster.Roster, sets []ring.Set, during span) bool {
	if r.level != eachSafe {
		sets = slices.DeleteFunc(slices.Clone(sets), func(set ring.Set) bool { return set.DC != r.node.Config.DC })
	}
	// reached returns the replicas that a node reaches, or nil if they are too few.
	reached := func(from *Node) (all []*Node) {
		for _, set := range sets {
			need := len(set.Nodes)/2 + 1
			if r.level == one {
				need = 1
			}
			for _, m := range saved.Members {
				replica := p.c.Node(m.Name)
				if slices.Contains(set.Nodes, m.ID) && m.Lifecycle.Whole() && p.serves(replica, from, during) {
					all = append(all, replica)
					need--
				}
			}
			if need > 0 {
				return nil
			}
		}
		return all
	}
	// A node that is no replica depends on one that can be the steward.
	return slices.ContainsFunc(reached(r.node), func(steward *Node) bool { return reached(steward) != nil })
}

// serves reports whether a replica was sound, and its links to and from a node were.
func (p reach) serves(replica, from *Node, during span) bool {
	parts := []part{processOf(replica), diskOf(replica), dataOf(replica), linkOf(from, replica), linkOf(replica, from)}
	return !slices.ContainsFunc(parts, func(each part) bool { return !p.c.troubles.sound(each, during) })
}

func (p reach) ringOf(saved roster.Roster) *ring.Ring {
	if p.rings[saved.PlacementEpoch] == nil {
		p.rings[saved.PlacementEpoch] = saved.Ring()
	}
	return p.rings[saved.PlacementEpoch]
}

func TestARequestIsOwedAnAnswerOnlyIfItsNodeReachesEnoughReplicas(t *testing.T) {
	Run(t, layout(3, 1), func(t *testing.T, c *Cluster) {
		a, b, third := c.abc()
		paths := reach{c: c, rings: map[uint32]*ring.Ring{}}
		expect := func(want bool, n *Node, level string) {
			t.Helper()
			time.Sleep(2 * noticeTime(n))
			now := time.Now()
			if got := paths.suffice(&request{span: span{now, now}, node: n, level: level, keys: []string{"k"}}); got != want {
				t.Errorf("through %s at %s: owed is %v", n, level, got)
			}
		}
		expect(true, a, eachSafe)
		c.Split(c.DC("dc2")...)
		expect(false, a, eachSafe)
		third.Kill()
		expect(true, a, quorum)
		expect(false, third, one)
		b.HangDisks()
		expect(false, a, quorum)
		expect(true, a, one)
		b.Resume()
		expect(true, a, quorum)
		c.Split(b)
		expect(false, a, quorum)
	})
}
