package coordinator

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// crowd is callers in front of a gate and a lane whose rounds take a millisecond.
type crowd struct {
	gate    *gate
	callers sync.WaitGroup
	rounds  chan int // the size of each
}

func withCrowd(t *testing.T, story func(*testing.T, *crowd)) {
	synctest.Test(t, func(t *testing.T) {
		c := &crowd{rounds: make(chan int, 10_000)}
		l := newLanes(func(key laneKey, parts []part) {
			if time.Sleep(time.Millisecond); key.path == pathPut {
				c.rounds <- len(parts)
			}
		})
		defer l.close()
		defer c.callers.Wait()
		c.gate = newGate(l.submit)
		story(t, c)
	})
}

// call returns the longest that one of its requests took.
func (c *crowd) call(path path, times int, think time.Duration) (longest time.Duration) {
	var caller Caller
	for range times {
		start := time.Now()
		c.gate.pass(&caller, addTo(nil, laneKey{group: moving, path: path}, new(Request), start.Add(time.Second), 1))
		longest = max(longest, time.Since(start))
		time.Sleep(think)
	}
	return longest
}

func (c *crowd) startWriters(count, times int) {
	for i := range count {
		c.callers.Go(func() { c.call(pathPut, times, time.Duration(i+1)*40*time.Microsecond) })
	}
}

func TestEagerWritersFallIntoStep(t *testing.T) {
	withCrowd(t, func(t *testing.T, c *crowd) {
		c.startWriters(20, 100)
		c.callers.Wait()
		full := 0
		for len(c.rounds) > 0 {
			if <-c.rounds == 20 {
				full++
			}
		}
		if full < 100-2*eagerPoints {
			t.Errorf("only %d rounds had all writers", full)
		}
	})
}

func TestTheGateHoldsUpNoReaderAndNoLeisurelyWriter(t *testing.T) {
	withCrowd(t, func(t *testing.T, c *crowd) {
		c.startWriters(20, 300)
		if took := c.call(pathRead, 100, 0); took > time.Millisecond {
			t.Errorf("a read took %v", took)
		}
		if took := c.call(pathPut, 40, 5*time.Millisecond); took > 2*time.Millisecond {
			t.Errorf("a write took %v, with one round ahead of it at most", took)
		}
	})
}

func TestAWriterThatStopsIsWaitedForOnce(t *testing.T) {
	withCrowd(t, func(t *testing.T, c *crowd) {
		c.callers.Go(func() { c.call(pathPut, 50, 0) })
		c.startWriters(10, 200)
		start := time.Now()
		longest := c.call(pathPut, 200, 0)
		if took := time.Since(start); longest < maxHold || longest > maxHold+2*time.Millisecond || took > 350*time.Millisecond {
			t.Errorf("200 writes took %v, and the longest %v", took, longest)
		}
	})
}
