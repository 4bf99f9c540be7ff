package coordinator

import (
	"slices"
	"time"

	"dynonode/gossip"
	"dynonode/internal/peer"
)

// poll is a question that only a quorum needs to hear.
type poll struct {
	*round
	ask     func(*gossip.Node, peer.Answer)
	answers chan answer
	spare   []*gossip.Node // not asked yet
	waiting []*gossip.Node // asked
	counted nodeSet
	// hoped is counted, and those of waiting that are not given up on.
	hoped nodeSet
}

// poll asks as few of the candidates as the quorum needs, and more when one fails
// or is slow. It returns those whose answers counted: all it could get, if they
// are not enough.
func (r *round) poll(candidates []*gossip.Node, ask func(*gossip.Node, peer.Answer), judge judge) nodeSet {
	p := poll{round: r, ask: ask, answers: make(chan answer, len(candidates)), spare: candidates}
	var timer *time.Timer
	for p.askMore(); len(p.waiting) > 0 && !r.quorum.metBy(p.counted); p.askMore() {
		if len(p.answers) > 0 {
			p.take(<-p.answers, judge)
			continue
		}
		if timer == nil {
			timer = time.NewTimer(p.patience())
			defer timer.Stop()
		}
		select {
		case a := <-p.answers:
			p.take(a, judge)
		case <-timer.C:
			if !time.Now().Before(r.deadline) {
				r.cause = errTimeout
				return p.counted
			}
			if r.divisible && p.stuck() {
				return p.counted
			}
			p.hedge()
			timer.Reset(p.patience())
		}
	}
	return p.counted
}

// stuck reports whether the quorum depends on a replica that has fallen silent.
func (p *poll) stuck() bool {
	possible := slices.Clone(p.counted)
	for _, node := range slices.Concat(p.waiting, p.spare) {
		if !stalled(node) {
			possible.add(node.ID)
		}
	}
	return !p.quorum.metBy(possible)
}

func (p *poll) askMore() {
	if p.quorum.metBy(p.hoped) {
		return
	}
	p.spare = slices.DeleteFunc(p.spare, func(node *gossip.Node) bool {
		if !p.quorum.wants(node.ID, p.hoped) {
			return false
		}
		p.waiting = append(p.waiting, node)
		p.hoped.add(node.ID)
		answers := p.answers
		p.ask(node, func(payload []byte, err error) { answers <- answer{node, payload, err} })
		return true
	})
}

func (p *poll) take(a answer, judge judge) {
	p.waiting = without(p.waiting, a.from)
	if p.hoped.remove(a.from.ID); p.counts(a, judge) {
		p.counted.add(a.from.ID)
		p.hoped.add(a.from.ID)
	}
}

// patience returns how long to wait before looking for another replica.
func (p *poll) patience() time.Duration {
	left := time.Until(p.deadline)
	if len(p.spare) == 0 && !p.divisible {
		return left
	}
	delay := minHedgeDelay
	for _, node := range p.waiting {
		if node.Peer != nil {
			usual := node.Peer.Latency()
			delay = max(delay, min(hedgeFactor*usual, maxHedgeDelay))
			if node.DC != p.view.Self.DC {
				delay = max(delay, 2*usual)
			}
		}
	}
	return min(delay, left)
}

// hedge stops counting on the replicas that are late, so that others get asked.
// Their answers still count if they come first.
func (p *poll) hedge() {
	for _, node := range p.waiting {
		if len(p.spare) > 0 && p.hoped.has(node.ID) && (stalled(node) || p.c.budget.spend()) {
			p.hoped.remove(node.ID)
			p.c.metrics.hedges.Inc()
		}
	}
}
