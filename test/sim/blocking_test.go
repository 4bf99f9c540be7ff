package sim

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"dynonode/internal/node"
	"dynonode/test/linear"
	"dynonode/test/simnet"
)

// waiter is a client in a blocking command.
type waiter struct {
	*Client
	reply chan string
}

func block(n *Node, line string) waiter {
	w := waiter{n.Dial(""), make(chan string, 1)}
	go func() { w.reply <- w.exchange(time.Hour, strings.Fields(line))[0] }()
	time.Sleep(50 * time.Millisecond)
	return w
}

func (w waiter) expect(t *testing.T, within time.Duration, want string) {
	t.Helper()
	defer w.Close()
	select {
	case got := <-w.reply:
		if got != want {
			t.Fatalf("the waiter got %s, want %s", got, want)
		}
	case <-time.After(within):
		t.Fatalf("the waiter did not get %s within %v", want, within)
	}
}

func TestWaitersAreServedInTheOrderOfArrivalWhateverTheClocksSay(t *testing.T) {
	Run(t, layout(5), func(t *testing.T, c *Cluster) {
		var waiters []waiter
		for i := range 10 {
			n := c.Nodes[i%5]
			n.Skew(-time.Duration(i%5) * time.Minute)
			waiters = append(waiters, block(n, "BLPOP other q 0"))
		}
		c.Nodes[2].Expect("10", "RPUSH q 0 1 2 3 4 5 6 7 8 9")
		for i, w := range waiters {
			w.expect(t, 100*time.Millisecond, fmt.Sprint("q ", i))
		}
	})
}

func TestWaitersDoNotPoll(t *testing.T) {
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		w := block(c.Nodes[0], "BRPOP q 0")
		before := c.Total("dynonode_requests_total")
		time.Sleep(time.Minute)
		if ran := c.Total("dynonode_requests_total") - before; ran != 0 || before == 0 {
			t.Fatalf("%v requests ran before the wait, and %v in it", before, ran)
		}
		c.Nodes[1].Expect("1", "LPUSH q x")
		w.expect(t, 20*time.Millisecond, "q x")
	})
}

// The steward hands an item out in the entry that pushes it, so it must have had time to notice the loss.
func TestAWaiterThatHasGoneTakesNothing(t *testing.T) {
	for name, loss := range map[string]struct {
		harm    func(*Node)
		noticed time.Duration
	}{
		"killed":      {(*Node).Kill, 5 * time.Millisecond},
		"powered off": {(*Node).PowerCut, 3 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			Run(t, layout(3), func(t *testing.T, c *Cluster) {
				replicas := c.Nodes[0].Replicas("q")
				hungUp := block(replicas[1], "BLPOP q 0")
				dead := block(replicas[2], "BLPOP q 0")
				defer dead.Close()
				timedOut := block(replicas[0], "BLPOP q 0.5")
				last := block(replicas[1], "BLPOP q 0")

				hungUp.Close()
				timedOut.expect(t, time.Second, linear.Nil)
				loss.harm(replicas[2])
				time.Sleep(loss.noticed)
				replicas[0].Expect("2", "RPUSH q x y")
				last.expect(t, time.Second, "q x")
				replicas[0].Expect("y", "LRANGE q 0 -1")
			})
		})
	}
}

func TestWaitersKeepTheirPlacesWhenTheStewardChanges(t *testing.T) {
	for name, harm := range map[string]func(*Node){
		"killed": (*Node).Kill, "paused": (*Node).Pause, "restarted": func(n *Node) { n.Kill(); n.Start() },
	} {
		t.Run(name, func(t *testing.T) {
			Run(t, layout(3), func(t *testing.T, c *Cluster) {
				replicas := c.Nodes[0].Replicas("q")
				first, second := block(replicas[2], "BLPOP q 0"), block(replicas[1], "BLPOP q 0")
				harm(replicas[0])
				time.Sleep(3 * time.Second)
				replicas[1].Expect("2", "RPUSH q x y")
				first.expect(t, 100*time.Millisecond, "q x")
				second.expect(t, 100*time.Millisecond, "q y")
			})
		})
	}
}

func TestAWaiterThatCannotBeServedHoldsNobodyUp(t *testing.T) {
	Run(t, layout(2).with(func(cfg *node.Config) { cfg.Replicas = 1 }), func(t *testing.T, c *Cluster) {
		here, elsewhere := c.Nodes[0].Replicas("q")[0], "k"
		for ; here.Replicas(elsewhere)[0] == here; elsewhere += "k" {
		}
		stuck, next := block(here, "BLMOVE q "+elsewhere+" LEFT LEFT 0"), block(here, "BLPOP q 0")
		defer stuck.Close()
		here.Replicas(elsewhere)[0].Stop()
		time.Sleep(time.Second)
		here.Expect("1", "RPUSH q x")
		next.expect(t, time.Second, "q x")
	})
}

func TestAWaiterWhoseKeyChangesTypeInATransactionGoesOnWaiting(t *testing.T) {
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		a, b, _ := c.abc()
		w := block(b, "BLPOP q 0")
		a.expectLastReply("1 OK", lines("MULTI; RPUSH q x; SET q v; EXEC")...)
		time.Sleep(time.Second)
		a.Expect("1", "DEL q")
		a.Expect("1", "RPUSH q y")
		w.expect(t, time.Second, "q y")
	})
}

func TestAWaiterTakesFromTheKeyThatWasFilledFirst(t *testing.T) {
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		a, b, _ := c.abc()
		first, second := block(b, "BLPOP p 0"), block(b, "BLPOP p q 0")
		a.expectLastReply("1 1", lines("MULTI; RPUSH q x; RPUSH p y; EXEC")...)
		first.expect(t, time.Second, "p y")
		second.expect(t, time.Second, "q x")
	})
}

// A client with keys in several groups is told of its turn, and only then runs its command.
func TestAWaiterWhoseKeyChangesTypeBeforeItsTurnGoesOnWaiting(t *testing.T) {
	Run(t, layout(5), func(t *testing.T, c *Cluster) {
		replicas := c.Nodes[0].Replicas("q")
		steward, far := replicas[0], replicas[2]
		elsewhere := keysWhere(steward, 1, func(others []*Node) bool { return !slices.Contains(others, far) || !slices.Contains(others, steward) })[0]
		w := block(far, "BLPOP q "+elsewhere+" 0")
		time.Sleep(time.Second)
		c.SetLink(steward, far, simnet.Link{Delay: 20 * time.Millisecond})
		steward.Expect("1", "RPUSH q x")
		steward.Expect("OK", "SET q v")
		time.Sleep(time.Second)
		steward.Expect("1", "DEL q")
		steward.Expect("1", "RPUSH q y")
		w.expect(t, time.Second, "q y")
	})
}

func TestAWriteInAnotherDCWakesAWaiter(t *testing.T) {
	Run(t, layout(1, 1), func(t *testing.T, c *Cluster) {
		w := block(c.Node("a"), "BZPOPMIN z 0")
		c.Node("b").Expect("1", "ZADD z 1 m")
		w.expect(t, time.Second, "z m 1")
	})
}

func TestANodeThatStopsTellsItsWaiters(t *testing.T) {
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		w := block(c.Nodes[0], "BLPOP q 0")
		var stopping sync.WaitGroup
		defer stopping.Wait()
		stopping.Go(c.Nodes[0].Stop)
		w.expect(t, 200*time.Millisecond, "-TRYAGAIN the node is shutting down")
	})
}

func TestEachItemGoesToOneWaiter(t *testing.T) {
	Run(t, layout(5), func(t *testing.T, c *Cluster) {
		var mu sync.Mutex
		got := map[string]int{}
		race(c, func(id int, client *Client) {
			if id == 0 {
				for i := range 300 {
					client.Do("RPUSH", fmt.Sprint("q", i%3), fmt.Sprint(i))
				}
				return
			}
			for reply := ""; reply != linear.Nil; {
				reply = client.Do("BLPOP", "q0", "q1", "q2", "2")
				mu.Lock()
				got[reply]++
				mu.Unlock()
			}
		})
		for i := range 300 {
			if item := fmt.Sprint("q", i%3, " ", i); got[item] != 1 {
				t.Errorf("%s came %d times", item, got[item])
			}
		}
	})
}

func TestWaitersLiveThroughAJoinAndADecommissionAndEachGetsOneItem(t *testing.T) {
	// While the waiters move to a new group, an item goes to the first of those that have arrived.
	const regroup = 200 * time.Millisecond
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		replicas := c.Nodes[0].Replicas("q")
		steward, stays := replicas[0], replicas[1]
		first := block(replicas[2], "BLPOP q 0")
		second := block(stays, "BLMOVE q taken LEFT LEFT 0")
		third := block(stays, "BLPOP other q 0")

		joiner := c.Add("dc1")
		joiner.Start()
		c.AwaitHealthy()
		time.Sleep(regroup)
		joiner.Expect("1", "RPUSH q x")
		first.expect(t, time.Second, "q x")

		must(t, steward.Decommission(false))
		must(t, c.awaitExit(steward))
		time.Sleep(regroup)
		joiner.Expect("3", "RPUSH q y z left")
		second.expect(t, time.Second, "y")
		third.expect(t, time.Second, "q z")

		c.AwaitQuiet()
		c.expectRunning("left", "LRANGE q 0 -1")
		c.expectRunning("y", "LRANGE taken 0 -1")
	})
}
