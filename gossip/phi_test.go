package gossip

import (
	"math"
	"testing"
	"time"
)

var epoch = time.Unix(1_000_000, 0)

func at(seconds float64) time.Time { return epoch.Add(time.Duration(seconds * float64(time.Second))) }

func TestPhi(t *testing.T) {
	spaced := func(n int, gap, from float64) (times []float64) {
		for i := range n {
			times = append(times, from+float64(i)*gap)
		}
		return times
	}
	for name, c := range map[string]struct {
		beats         []float64
		silence, want float64
	}{
		"no interval yet":               {[]float64{0}, 100, 0},
		"steady":                        {spaced(10, 1, 0), 10, 10 / math.Ln10},
		"slow":                          {spaced(10, 4, 0), 10, 10 / (4 * math.Ln10)},
		"a burst cannot lower the mean": {spaced(10, 0.01, 0), 10, 10 / math.Ln10},
		"only the last 100 count":       {append(spaced(50, 9, 0), spaced(101, 2, 1000)...), 10, 10 / (2 * math.Ln10)},
	} {
		d := detector{period: time.Second}
		for _, beat := range c.beats {
			d.beat(at(beat))
		}
		if got := d.phi(at(c.beats[len(c.beats)-1] + c.silence)); math.Abs(got-c.want) > 1e-6 {
			t.Errorf("%s: phi %v, want %v", name, got, c.want)
		}
	}
}

type listener struct{ liveness }

func newListener() *listener { return &listener{liveness{detector: detector{period: time.Second}}} }

func (l *listener) hears(seconds float64, boot, seq uint64, farewell bool) State {
	l.hear(heartbeat{Incarnation: "i", address: address{Boot: boot}, Seq: seq, Farewell: farewell}, at(seconds), at(seconds))
	return l.state(Settled)
}

func (l *listener) judges(seconds float64) State {
	l.judge(at(seconds), 8)
	return l.state(Settled)
}

func TestAPeerThatFallsSilentAfterOneHeartbeatIsConvicted(t *testing.T) {
	l := newListener()
	if got := [4]State{l.judges(0), l.hears(0, 1, 1, false), l.judges(18), l.judges(19)}; got != [4]State{Down, Normal, Normal, Down} {
		t.Errorf("states %v", got)
	}
}

func TestAnAbsenceDoesNotSlowTheNextConviction(t *testing.T) {
	l := newListener()
	l.hears(0, 1, 1, false)
	l.hears(1, 1, 2, false)
	if got := [3]State{l.judges(600), l.hears(600, 1, 3, false), l.judges(619)}; got != [3]State{Down, Normal, Down} {
		t.Errorf("states %v", got)
	}
}

func TestLateHeartbeatsDoNotUndoAFarewellOrARestart(t *testing.T) {
	l := newListener()
	got := [5]State{
		l.hears(0, 1, 9, true), l.hears(0, 1, 8, false), l.hears(0, 1, 10, false),
		l.hears(1, 2, 1, false), l.hears(1, 1, 11, true),
	}
	if got != [5]State{Down, Down, Down, Normal, Normal} {
		t.Errorf("states %v", got)
	}
}

func TestANodeThatWasPausedConvictsNobodyForIt(t *testing.T) {
	w := &watch{liveness: newListener().liveness}
	w.hear(heartbeat{Incarnation: "i", Seq: 1}, at(0), at(0))
	s := &Service{cfg: Config{Interval: time.Second}, watches: map[string]*watch{"b": w}, lastTick: at(0)}
	s.excusePause(at(300))
	if w.judge(at(301), 8); !w.alive {
		t.Error("convicted on waking")
	}
	if w.judge(at(319), 8); w.alive {
		t.Error("a peer that stays silent is never convicted")
	}
}
