package sim

import (
	"math/rand/v2"
	"syscall"
	"time"

	"dynonode/internal/config"
	"dynonode/internal/node"
	"dynonode/test/simnet"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

// drawOptions draws the shape and settings of a cluster.
func drawOptions(seed uint64, random *rand.Rand) Options {
	replicas := pick(random, 3, 3, 3, 3, 3, 2, 5)
	fsync := pick(random, config.FsyncAlways, config.FsyncAlways, config.FsyncAlways, config.FsyncEverySec)
	handoff, hintMode := random.IntN(5) > 0, pick(random, config.HintsDurable, config.HintsDurable, config.HintsMemory)
	memtable := pick(random, 4<<10, 32<<10, 64<<20)
	gossip := pick(random, 100*time.Millisecond, 250*time.Millisecond, time.Second)
	repair := pick(random, 500*time.Millisecond, 2*time.Second)
	hintTTL := pick(random, 86400, 4) // with the short one, every sweep is thorough
	dcs := pick(random, []int{3}, []int{3}, []int{3}, []int{3}, []int{3}, []int{3}, []int{1}, []int{2}, []int{4}, []int{5},
		[]int{7}, []int{1, 1}, []int{3, 1}, []int{3, 3}, []int{4, 3}, []int{1, 1, 1}, []int{3, 2, 2})
	near := between(random, time.Millisecond, 15*time.Millisecond)
	far := between(random, 15*time.Millisecond, 50*time.Millisecond)
	return Options{
		Seed: seed, DCs: dcs, Near: near, Far: far, SyncDelay: between(random, time.Millisecond, 15*time.Millisecond),
		Configure: func(cfg *node.Config) {
			if len(dcs) > 1 { // as docs/consistency.md advises for DC_EACH_SAFE_QUORUM
				const roundTrips = 40
				cfg.RequestTimeout = max(cfg.RequestTimeout, roundTrips*2*far)
			}
			cfg.Replicas, cfg.Fsync, cfg.HintedHandoff, cfg.HintMode = replicas, fsync, handoff, hintMode
			cfg.MemtableBytes, cfg.GossipInterval, cfg.RepairInterval = memtable, gossip, repair
			cfg.PeerTimeout, cfg.HintTTLSeconds = 3*time.Second, hintTTL
			cfg.PurgeInterval = purgeIntervalOf(seed)
		},
	}
}

// purgeIntervalOf has most schedules purge at every chance, while their hints may live for a day.
func purgeIntervalOf(seed uint64) time.Duration {
	if seed%3 == 0 {
		return time.Hour
	}
	return 0
}

// restartStopwatch forgets how the cluster formed, and makes the times of the events those
// of a history that begins now.
func (c *Cluster) restartStopwatch() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.began = time.Now()
	c.events.Reset()
}

// nemesis harms a cluster. What it does depends on its seed alone.
type nemesis struct {
	c      *Cluster
	random *rand.Rand
	// cures has, for each node that is harmed, what restores it.
	cures map[*Node]func()
	resizing
}

// storm deals out every kind of fault, one upon the other.
func (m *nemesis) storm(until time.Time) {
	tempo := pick(m.random, 300*time.Millisecond, 800*time.Millisecond, 2500*time.Millisecond)
	faults := []func(){m.isolate, m.isolate, m.split, m.cutOneWay, m.degrade, m.reset, m.crash, m.crash, m.blackout,
		m.pause, m.restart, m.failDisk, m.hangDisk, m.skew}
	// Leaving out some kinds lets the others meet more often.
	m.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	faults = faults[:2+m.random.IntN(len(faults)-1)]
	if len(m.spares) > 0 {
		faults = append(faults, m.join, m.decommission, m.lose)
	}
	for range m.random.IntN(3) {
		m.skew()
	}
	for range time.Until(until) / (tempo / 2) {
		time.Sleep(between(m.random, 0, tempo))
		switch m.random.IntN(6) {
		case 0:
			m.c.Heal()
		case 1:
			m.cure(m.victim())
		case 2:
			m.cureAll()
		default:
			pick(m.random, faults...)()
		}
	}
	time.Sleep(time.Until(until))
}

func (m *nemesis) victim() *Node { return pick(m.random, m.started...) }

func (m *nemesis) cure(n *Node) {
	if cure := m.cures[n]; cure != nil {
		delete(m.cures, n)
		cure()
	}
}

func (m *nemesis) cureAll() {
	m.c.Heal()
	for _, n := range m.c.Nodes {
		m.cure(n)
	}
}

func (m *nemesis) harm(n *Node, harm, cure func()) {
	if m.cure(n); !n.Up() { // it has left the cluster
		return
	}
	harm()
	m.cures[n] = cure
}

// isolate moves the partition: it heals first, so that stewardship keeps changing hands.
func (m *nemesis) isolate() {
	m.c.Heal()
	m.c.Split(m.victim())
}

func (m *nemesis) split() {
	if m.random.IntN(2) == 0 {
		m.c.Split(m.c.DC(m.victim().Config.DC)...)
	} else {
		m.c.Split(m.victim(), m.victim(), m.victim())
	}
}

func (m *nemesis) cutOneWay() { m.setLink(simnet.Link{Cut: true}) }

func (m *nemesis) degrade() {
	delay := between(m.random, 0, 400*time.Millisecond)
	m.setLink(simnet.Link{Delay: delay, Jitter: delay, Loss: m.random.Float64() / 3})
}

func (m *nemesis) setLink(link simnet.Link) {
	if from, to := m.victim(), m.victim(); from != to {
		m.c.SetLink(from, to, link)
	}
}

func (m *nemesis) reset() {
	if a, b := m.victim(), m.victim(); a != b {
		m.c.ResetConns(a, b)
	}
}

func (m *nemesis) crash() { m.crashNode(m.victim()) }

// crashNode cuts the power only where the settings promise to survive that.
func (m *nemesis) crashNode(n *Node) {
	if m.random.IntN(3) > 0 && n.Config.Fsync == config.FsyncAlways {
		m.harm(n, n.PowerCut, n.restart)
	} else {
		m.harm(n, n.Kill, n.restart)
	}
}

func (m *nemesis) blackout() {
	nodes := m.c.DC(m.victim().Config.DC)
	for _, n := range nodes {
		m.crashNode(n)
	}
	for _, n := range nodes {
		m.cure(n)
	}
}

func (m *nemesis) pause() {
	n := m.victim()
	m.harm(n, n.Pause, n.Resume)
}

func (m *nemesis) restart() {
	n := m.victim()
	m.harm(n, n.Stop, n.restart)
}

func (m *nemesis) failDisk() {
	n := m.victim()
	m.harm(n, func() { n.FailDisks(syscall.ENOSPC) }, func() { n.FailDisks(nil) })
}

func (m *nemesis) hangDisk() {
	n := m.victim()
	m.harm(n, n.HangDisks, n.Resume)
}

func (m *nemesis) skew() {
	most := pick(m.random, time.Second, 5*time.Minute)
	m.victim().Skew(between(m.random, -most, most))
}
