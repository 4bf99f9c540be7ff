package peer

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"dynonode/internal/wait"
)

var (
	// ErrNotSent is in the error of every call that cannot have reached the peer.
	ErrNotSent = errors.New("not sent")
	// ErrStale reports that the peer has a newer roster than the call was made under.
	ErrStale = errors.New("the peer has a newer roster")

	errSilent   = errors.New("the peer is silent")
	errDeadline = errors.New("the peer did not answer in time")
	errBacklog  = errors.New("the peer's queue is full")
	errClosed   = errors.New("the node is stopping")
)

// Refusal is a peer's answer that it did not do what it was asked.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }

// IsRefusalFor reports whether err is that of a call whose handler has failed with cause.
func IsRefusalFor(err, cause error) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Reason == cause.Error()
}

// Lane chooses one of the connections to a peer. Each has a queue of its own.
type Lane uint8

const (
	// Requests carries client traffic.
	Requests Lane = iota
	// Control carries small questions that are answered at once, and so never wait behind data.
	Control
	// Waits carries the calls of blocked clients and the polls of jobs, which can be many and stay open for long.
	Waits
	lanes
)

var laneNames = [lanes]string{Requests: "requests", Control: "control", Waits: "waits"}

// Message is a request to a peer.
type Message struct {
	Op       Op
	Epoch    uint32
	Deadline time.Time
	Payload  []byte
	// Outlast is until when the call outlasts a silent peer, which may only be slow.
	// If it is zero, the call ends as soon as the link stalls.
	Outlast time.Time
	// Elastic starts the time to the Deadline afresh for as long as a large frame is crossing the connection. It is
	// for what would be sent again after a timeout, which on a slow link would only time out again.
	Elastic bool

	Lane Lane
	// HungUp is set for a handler. It is closed when the caller's connection has ended.
	HungUp <-chan struct{}
}

// Pool holds a node's outgoing connections.
type Pool struct {
	cfg    Config
	ctx    context.Context
	cancel context.CancelFunc
	links  sync.WaitGroup

	queued   *prometheus.GaugeVec
	sent     *prometheus.CounterVec
	failures *prometheus.CounterVec

	mu    sync.Mutex
	peers map[string]*Peer
}

// NewPool returns a Pool with no connections. It dials them as they are needed.
func NewPool(cfg Config, registry prometheus.Registerer) *Pool {
	f, labels := promauto.With(registry), []string{"peer", "lane"}
	p := &Pool{
		cfg: cfg, peers: map[string]*Peer{},
		queued: f.NewGaugeVec(prometheus.GaugeOpts{
			Name: "dynonode_peer_queue_bytes", Help: "Bytes of requests that a peer has not answered yet.",
		}, labels),
		sent: f.NewCounterVec(prometheus.CounterOpts{
			Name: "dynonode_peer_sent_bytes_total", Help: "Bytes of requests written to a peer.",
		}, labels),
		failures: f.NewCounterVec(prometheus.CounterOpts{
			Name: "dynonode_peer_unanswered_total", Help: "Requests to a peer that were dropped or got no answer.",
		}, labels),
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

// Peer returns the named peer.
func (p *Pool) Peer(name string) *Peer {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.peers[name] == nil {
		ctx, cancel := context.WithCancel(p.ctx)
		peer := &Peer{background: p.newLink(ctx, name, "background"), close: cancel}
		for lane := range lanes {
			peer.lanes[lane] = p.newLink(ctx, name, laneNames[lane])
		}
		p.peers[name] = peer
	}
	return p.peers[name]
}

// Redial has the broken links to a peer try it at once. A node that is back would
// otherwise be sent work before it can reach all who have done that work meanwhile.
func (p *Pool) Redial(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if peer := p.peers[name]; peer != nil {
		for _, l := range peer.links() {
			if l.broken.Load() {
				wait.Signal(l.retry)
			}
		}
	}
}

// Forget ends the connections to a node that has left the cluster.
func (p *Pool) Forget(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if peer := p.peers[name]; peer != nil {
		peer.close()
		delete(p.peers, name)
		for _, vec := range []*prometheus.MetricVec{p.queued.MetricVec, p.sent.MetricVec, p.failures.MetricVec} {
			vec.DeletePartialMatch(prometheus.Labels{"peer": name})
		}
	}
}

// Close fails all calls and ends all connections.
func (p *Pool) Close() {
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	p.links.Wait()
}

// Peer is the way to one other node.
type Peer struct {
	lanes      [lanes]*link
	background *link
	close      context.CancelFunc
	used       atomic.Bool
}

func (p *Peer) links() []*link { return append(p.lanes[:], p.background) }

// Send sends client traffic. It never blocks. done is called once, perhaps
// before Send returns, and must not block; the answer is its to keep.
func (p *Peer) Send(m Message, done func(answer []byte, err error)) {
	// A question on the control lane is urgent, so that is dialled before there is one.
	if !p.used.Load() && !p.used.Swap(true) {
		wait.Signal(p.lanes[Control].wake)
	}
	p.lanes[m.Lane].send(m, done)
}

// Call sends background traffic and waits for the answer.
func (p *Peer) Call(ctx context.Context, op Op, epoch uint32, payload []byte) ([]byte, error) {
	return p.background.call(ctx, Message{Op: op, Epoch: epoch, Payload: payload})
}

// Transfer is Call for a request or an answer that may be large. It takes as long as the link needs, and fails
// only when nothing has moved for the timeout.
func (p *Peer) Transfer(ctx context.Context, op Op, epoch uint32, payload []byte) ([]byte, error) {
	return p.background.call(ctx, Message{Op: op, Epoch: epoch, Payload: payload, Elastic: true, Outlast: forLong()})
}

// Poll is Call for a small question that keeps long work alive. It does not queue behind a Transfer, and
// outlasts the pauses that one causes on a slow link.
func (p *Peer) Poll(ctx context.Context, op Op, epoch uint32, payload []byte) ([]byte, error) {
	return p.lanes[Waits].call(ctx, Message{Op: op, Epoch: epoch, Payload: payload, Outlast: forLong()})
}

// forLong returns an Outlast that leaves it to the link, which hangs up after the timeout's worth of silence.
func forLong() time.Time { return time.Now().Add(24 * time.Hour) }

// call gives m a deadline, sends it and waits for the answer.
func (l *link) call(ctx context.Context, m Message) ([]byte, error) {
	type result struct {
		answer []byte
		err    error
	}
	m.Deadline = time.Now().Add(l.cfg.Timeout)
	if nearer, ok := ctx.Deadline(); ok && nearer.Before(m.Deadline) {
		m.Deadline = nearer
	}
	results := make(chan result, 1)
	l.send(m, func(answer []byte, err error) { results <- result{answer, err} })
	select {
	case r := <-results:
		return r.answer, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Check asks the peer for a sign of life, so that Reachable turns false if it gives none. An idle
// connection would never notice.
func (p *Peer) Check(deadline time.Time) {
	p.lanes[Requests].send(Message{Op: opPing, Deadline: deadline}, func([]byte, error) {})
}

// Reachable reports whether the peer is worth sending to: it has not refused a
// connection or gone silent since it last answered.
func (p *Peer) Reachable() bool { return !p.lanes[Requests].broken.Load() }

// CameBack reports whether the peer has become Reachable again within the last span.
func (p *Peer) CameBack(span time.Duration) bool {
	at := p.lanes[Requests].mended.Load()
	return at != nil && time.Since(*at) < span
}

// Silence returns how long the peer has owed an answer and said nothing.
func (p *Peer) Silence() time.Duration { return p.lanes[Requests].silence() }

// Latency returns a moving average of the time that the peer takes to answer.
func (p *Peer) Latency() time.Duration { return time.Duration(p.lanes[Requests].latency.Load()) }

// RoundTrip returns the least time that the peer has taken to answer, or zero.
func (p *Peer) RoundTrip() time.Duration {
	l := p.lanes[Requests]
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.roundTrip
}

// Reset drops the broken connections and trusts the peer afresh. It is for a peer that
// is known to have restarted, moved or come back.
func (p *Peer) Reset() {
	for _, l := range p.links() {
		// A connection that looks sound may lead to a machine that has lost power since. A ping
		// finds that out, where a client's write would be left in doubt.
		if kept := l.reset(); kept {
			l.send(Message{Op: opPing, Deadline: time.Now().Add(l.cfg.Timeout)}, func([]byte, error) {})
		}
	}
}
