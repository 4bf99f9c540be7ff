package coordinator

import (
	"testing"
	"testing/synctest"
	"time"
)

func submitOne(l *lanes, timeout time.Duration) (*Request, chan struct{}) {
	r, done := new(Request), make(chan struct{})
	parts := addTo(nil, laneKey{group: moving, path: pathPut}, r, time.Now().Add(timeout), 1)
	issueTicket(parts, func() { close(done) })
	l.submit(parts)
	synctest.Wait()
	return r, done
}

// A request that is routed again has less time left than the rounds ahead of it.
func TestARequestBehindYoungerRoundsKeepsItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLanes(func(_ laneKey, parts []part) { time.Sleep(time.Until(parts[0].deadline)) })
		defer l.close()
		submitOne(l, 2*time.Second)
		submitOne(l, 2*time.Second)
		start := time.Now()
		retried, done := submitOne(l, 400*time.Millisecond)
		<-done
		if took := time.Since(start); took > 400*time.Millisecond || retried.Err != errBusy {
			t.Errorf("it ended after %v with %v", took, retried.Err)
		}
	})
}

func TestWhatGathersDuringARoundIsServedAsOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rounds := make(chan int, 100)
		l := newLanes(func(_ laneKey, parts []part) {
			rounds <- len(parts)
			time.Sleep(time.Millisecond)
		})
		for range 50 {
			submitOne(l, time.Second)
		}
		l.close()
		if got := [2]int{<-rounds, <-rounds}; got != [2]int{1, 49} {
			t.Errorf("rounds of %v", got)
		}
		if late, _ := submitOne(l, time.Second); late.Err != errStopping {
			t.Errorf("after closing: %v", late.Err)
		}
	})
}
