package sim

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"dynonode/coordinator/paxos"
	"dynonode/coordinator/replica"
	wirerequest "dynonode/coordinator/request"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/ring"
	"dynonode/test/linear"
)

// Commits.

func TestAnEntryWithoutAMajorityIsMergedNowhere(t *testing.T) {
	runTrio(t, tapped(3).healing(), func(_ *testing.T, g *trio) {
		g.Intercept(Refused, to(peer.OpEntry))
		g.Intercept(Refused, to(peer.OpSubmit)) // so only a takes over
		g.a.Expect("-UNCERTAIN", "SET x 2")
		// Each takeover finds the entry, and cannot commit it either.
		time.Sleep(5 * time.Second)
		for _, n := range g.Nodes {
			n.Expect("1", "DYNO.LOCAL GET x")
		}
	})
}

func TestAWriteWaitsForTheSyncsOfAMajority(t *testing.T) {
	runTrio(t, tapped(3), func(t *testing.T, g *trio) {
		g.Intercept(Refused, to(peer.OpEntry, g.c))
		for _, slow := range []*Node{g.a, g.b} {
			slow.HangDisks()
			reply := g.a.begin("SET x 2")
			expectSilence(t, reply)
			slow.Resume()
			awaitReply(t, reply, "OK")
		}
	})
}

func TestAReplicaGivesPromisesAndCopiesOnlyOnceTheyAreSynced(t *testing.T) {
	runTrio(t, tapped(3), func(t *testing.T, g *trio) {
		g.b.HangDisks()
		g.a.Expect("OK", "DC_ONE SET x 2")
		time.Sleep(10 * time.Millisecond)
		questions := map[peer.Op][]byte{
			peer.OpCopies:  replica.Comparison{Group: g.group, Keys: []replica.KeyDigest{{Key: record.NewKey(0, []byte("x"))}}}.Encode(),
			peer.OpPrepare: replica.EncodePrepare(g.group, paxos.Ballot{Counter: 100, Node: g.idOf(g.c)}),
		}
		for op, payload := range questions {
			if _, err := g.b.Ask(op, payload, 200*time.Millisecond); err == nil {
				t.Fatalf("request %d was answered while the disk hung", op)
			}
		}
		g.b.Resume()
		for op, payload := range questions {
			g.b.mustAsk(op, payload)
		}
	})
}

// Requests.

func TestARepeatedOrLateBundleDoesNotRunAgain(t *testing.T) {
	runTrio(t, tapped(3), func(t *testing.T, g *trio) {
		first := g.deliver(1, "incr", "x")
		if again := g.deliver(1, "incr", "x"); again != first {
			t.Fatalf("the results were %q, and those of the repeat are %q", first, again)
		}
		g.deliver(2, "incr", "x")
		g.deliver(1, "incr", "x")
		g.b.Expect("3", "GET x")
	})
}

func TestAWriteThatChangedNothingDoesNotRunAgain(t *testing.T) {
	runTrio(t, tapped(3), func(_ *testing.T, g *trio) {
		g.deliver(1, "setnx", "x", "2")
		g.b.Expect("1", "DEL x")
		g.deliver(1, "setnx", "x", "2")
		g.b.Expect(linear.Nil, "GET x")
	})
}

func TestALongReplyToAWriteOutlivesItsSteward(t *testing.T) {
	long, half := strings.Repeat("v", 1200<<10), strings.Repeat("h", 600<<10)
	stories := map[string]struct {
		commands [][]string
		want     []string
	}{
		"one write": {[][]string{{"GETDEL", "long"}}, []string{long}},
		"a script":  {[][]string{{"EVAL", "return redis.call('getdel', KEYS[1])", "1", "long"}}, []string{long}},
		"reads among writes": {
			[][]string{{"INCR", "x"}, {"GET", "half"}, {"GET", "half"}, {"INCR", "x"}, {"GET", "long"}},
			[]string{"2", half, half, "3", long},
		},
	}
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			runTrio(t, tapped(3), func(t *testing.T, g *trio) {
				g.a.Expect("OK", "MSET long %s half %s", long, half)
				// The first answer to a write is lost, so the client's replies are those of a repeat.
				var lost atomic.Bool
				g.Intercept(Unanswered, func(m Message) bool {
					bundle, err := wirerequest.ReadBundle(m.Payload)
					return m.Op == peer.OpSubmit && err == nil && bundle.Tasks[0].Writes() && !lost.Swap(true)
				})
				client := g.c.Dial("DC_QUORUM")
				defer client.Close()
				if got := client.Pipeline(story.commands...); !lost.Load() || !slices.Equal(got, story.want) {
					t.Fatalf("got %.60q; an answer was lost: %v", got, lost.Load())
				}
			})
		})
	}
}

func TestABlockedClientGetsAnItemThatIsTooLongForItsRow(t *testing.T) {
	runTrio(t, tapped(3), func(t *testing.T, g *trio) {
		item := strings.Repeat("v", 100<<10)
		reply := g.c.begin("BLMOVE jobs working LEFT LEFT 0")
		expectSilence(t, reply)
		g.a.Expect("2", "RPUSH jobs %s next", item)
		awaitReply(t, reply, item)
		g.b.Expect("1", "LLEN jobs")
		g.b.Expect("1", "LLEN working")
	})
}

func TestTheLongReplyOfABlockedReadIsInNoEntry(t *testing.T) {
	runTrio(t, tapped(3), func(t *testing.T, g *trio) {
		value := strings.Repeat("v", 100<<10)
		reply := g.c.begin("XREAD BLOCK 0 STREAMS news $")
		expectSilence(t, reply)
		twice := g.Intercept(Refused, func(m Message) bool {
			return m.Op == peer.OpEntry && strings.Count(string(m.Payload), value) > 1
		})
		g.a.Expect("1-1", "XADD news 1-1 field %s", value)
		if got := <-reply; !strings.Contains(got, value) || twice.Hits() > 0 {
			t.Fatalf("got %.60q, and %d entries had the reply", got, twice.Hits())
		}
	})
}

func TestABundleThatPassesAnotherOfItsNodeDoesNotFailIt(t *testing.T) {
	runTrio(t, tapped(3), func(t *testing.T, g *trio) {
		slow := g.Intercept(Delayed, taskOf(wirerequest.Run, func(_ *wirerequest.Bundle, task wirerequest.Task) bool {
			return string(task.Commands[0].Args[0]) == "INCR"
		}))
		reply := g.c.begin("INCR x")
		slow.AwaitHit()
		g.c.Expect("OK", "SET large %s", strings.Repeat("v", 1<<20)) // too large to queue behind it
		slow.Lift()
		awaitReply(t, reply, "2")
	})
}

func TestAPutThatWasSentNeverBecomesAWeakOne(t *testing.T) {
	runTrio(t, tapped(3).healing(), func(t *testing.T, g *trio) {
		sent := g.Intercept(Refused, to(peer.OpEntry))
		reply := g.a.begin("SET x 2")
		sent.AwaitHit()
		g.b.Stop()
		g.c.Stop()
		if got := <-reply; !strings.HasPrefix(got, "-UNCERTAIN") {
			t.Fatalf("the put, which is pending on a, got %s", got)
		}
		g.a.Expect("OK", "SET y 1") // one that has not been sent does
	})
}

// Takeovers.

func TestAReplicaThatCannotReachASoundStewardDoesNotDeposeIt(t *testing.T) {
	runTrio(t, tapped(3), func(t *testing.T, g *trio) {
		claims := g.Intercept(Delayed, to(peer.OpPrepare))
		g.Intercept(Refused, func(m Message) bool { return m.Op >= peer.OpSubmit && m.From == g.c && m.To == g.a })
		got := g.c.Do("INCR x")
		if claims.Hits() > 0 || got != "2" {
			t.Fatalf("INCR got %s, after %d requests for a promise", got, claims.Hits())
		}
	})
}

func TestAStewardWhoseEntryIsSlowIsNotDeposed(t *testing.T) {
	runTrio(t, tapped(3), func(t *testing.T, g *trio) {
		claims := g.Intercept(Delayed, to(peer.OpPrepare))
		slow := g.Intercept(Delayed, to(peer.OpEntry))
		reply := g.c.begin("INCR x")
		expectSilence(t, reply)
		if claims.Hits() > 0 {
			t.Fatal("a replica is taking over")
		}
		slow.Lift()
		awaitReply(t, reply, "2")
	})
}

// Reads.

func TestTwoReplicasThatAgreeOnAnOldValueServeNoRead(t *testing.T) {
	runTrio(t, tapped(3), func(t *testing.T, g *trio) {
		g.Intercept(Refused, to(peer.OpCommit))
		missed := g.Intercept(Refused, to(peer.OpEntry, g.c))
		g.a.Expect("OK", "SET x 2")
		missed.Lift()

		// c reads its old copy, and its question to b is slow.
		g.Intercept(Refused, to(peer.OpDigests, g.a))
		question := g.Intercept(Delayed, to(peer.OpDigests, g.b))
		reply := g.c.begin("GET x")
		question.AwaitHit()

		// b misses one entry, and with the next it drops the SET, which it had pending.
		missed = g.Intercept(Refused, to(peer.OpEntry, g.b))
		g.advance()
		missed.Lift()
		g.advance()
		g.b.Expect("1", "DYNO.LOCAL GET x")
		question.Lift()
		awaitReply(t, reply, "2")
	})
}

func TestAReadWaitsForAWriteThatIsStillPending(t *testing.T) {
	runTrio(t, tapped(3), func(_ *testing.T, g *trio) {
		g.Intercept(Refused, to(peer.OpCommit))
		g.Intercept(Refused, to(peer.OpEntry, g.c))
		g.Intercept(Refused, to(peer.OpDigests, g.a))
		g.a.Expect("OK", "SET x 2")
		g.c.Expect("2", "GET x")
	})
}

func TestAStewardThatWasReplacedBehindItsBackServesNoRead(t *testing.T) {
	runTrio(t, tapped(3), func(_ *testing.T, g *trio) {
		g.shun(g.a)
		g.b.Expect("OK", "SET x 2")
		g.a.Expect("-NOQUORUM", "GET x")
	})
}

func TestAKeyThatAFastClockSawExpiredStaysGone(t *testing.T) {
	runTrio(t, tapped(3), func(_ *testing.T, g *trio) {
		g.a.Expect("1", "EXPIRE x 60")
		time.Sleep(10 * time.Millisecond)
		g.a.Skew(time.Hour)
		g.a.Expect(linear.Nil, "GET x")
		g.expectToOutliveA(linear.Nil)
	})
}

// Cold slots.

func TestANewStewardConfirmsAKeyThatItHasMissed(t *testing.T) {
	runTrio(t, tapped(3), func(_ *testing.T, g *trio) {
		g.setWithoutC()
		g.makeCTheSteward()
		for range 20 { // the offers warm every slot but that of x
			g.c.Do("INCR other")
			time.Sleep(50 * time.Millisecond)
		}
		g.c.Expect("3", "INCR x")
	})
}

func TestAPutOnAColdKeyBeatsAMissedWriteFromAFastClock(t *testing.T) {
	runTrio(t, tapped(3), func(_ *testing.T, g *trio) {
		g.a.Skew(time.Hour)
		g.setWithoutC()
		g.makeCTheSteward()
		g.c.Expect("OK", "SET x 3")
		g.c.Expect("3", "GET x")
	})
}

func TestAFlushOfAColdSlotBeatsAMissedWriteFromAFastClock(t *testing.T) {
	runTrio(t, tapped(3), func(_ *testing.T, g *trio) {
		g.a.Skew(time.Hour)
		g.setWithoutC()
		g.makeCTheSteward()
		g.c.Expect("OK", "FLUSHALL")
		g.c.Expect(linear.Nil, "GET x")
	})
}

func TestAWatchSeesAWriteThatTheNewStewardHasMissed(t *testing.T) {
	runTrio(t, tapped(3), func(t *testing.T, g *trio) {
		client := g.c.Dial("")
		defer client.Close()
		client.Do("WATCH", "x")
		g.setWithoutC()
		g.makeCTheSteward()
		replies := client.Pipeline([]string{"MULTI"}, []string{"SET", "other", "2"}, []string{"EXEC"})
		if replies[2] != linear.Nil {
			t.Fatalf("EXEC got %s", replies[2])
		}
	})
}

func TestAWeakWriteThatAQuorumCommandHasSeenStays(t *testing.T) {
	runTrio(t, tapped(3), func(_ *testing.T, g *trio) {
		g.setWeaklyOnA("5")
		g.a.Expect("5", "GET x")
		g.expectToOutliveA("5")
	})
}

func TestTwoSmallCopiesThatMakeALargeCollectionBothStay(t *testing.T) {
	runTrio(t, tapped(3).with(noHints).with(noRepair), func(t *testing.T, g *trio) {
		g.Intercept(Refused, func(m Message) bool { return m.Op == peer.OpMerge || m.Op == peer.OpWeak })
		apart := g.Intercept(Refused, to(peer.OpCopies, g.c))
		g.a.Expect("1", "DC_ONE HSET h a %s", strings.Repeat("v", 20<<10))
		g.b.Expect("1", "DC_ONE HSET h b %s", strings.Repeat("v", 20<<10))
		g.a.Expect("2", "HLEN h")
		g.a.Kill()
		apart.Lift()
		g.b.Expect("2", "HLEN h")
	})
}

func TestAStewardCountsItsOwnCopyOnlyOnceThatIsSynced(t *testing.T) {
	runTrio(t, tapped(3), func(t *testing.T, g *trio) {
		g.Intercept(Refused, to(peer.OpCopies, g.c))
		g.Intercept(Refused, to(peer.OpMerge, g.c))
		g.a.HangDisks()
		g.b.Expect("OK", "DC_ONE SET x 5")
		time.Sleep(10 * time.Millisecond)
		// a and b agree, so no entry carries the value, and only b has it on disk.
		reply := g.a.begin("GET x")
		expectSilence(t, reply)
		g.a.Resume()
		awaitReply(t, reply, "5")
	})
}

// scriptedGet reads its first key. A script goes straight to the steward, which confirms only keys that are
// cold. A GET that a replica has doubted would be confirmed in any case.
const scriptedGet = "EVAL return(redis.call('GET',KEYS[1]))"

func TestAWeakWriteThatArrivesDuringAConfirmationIsNotShownUnconfirmed(t *testing.T) {
	// The slot of x is cold in the one case, and in the other it is warm until the write.
	for _, cold := range []string{"x", "y"} {
		runTrio(t, tapped(3), func(_ *testing.T, g *trio) {
			g.a.Expect("OK", "DC_ONE SET %s 1", cold)
			time.Sleep(10 * time.Millisecond)
			confirmation := g.Intercept(Delayed, to(peer.OpCopies))
			reply := g.a.begin("%s 2 x y", scriptedGet)
			confirmation.AwaitHit()
			g.setWeaklyOnA("5")
			confirmation.Lift()
			g.expectToOutliveA(<-reply)
		})
	}
}

func TestASlotThatCoolsAfterItsOfferStaysCold(t *testing.T) {
	runTrio(t, tapped(3), func(t *testing.T, g *trio) {
		g.a.Expect("OK", "DC_ONE SET x 2")
		time.Sleep(2 * time.Second) // an offer is due by now
		offer := g.Intercept(Delayed, to(peer.OpEntry))
		reply := g.a.begin("SET y 1")
		offer.AwaitHit()
		g.setWeaklyOnA("5")
		offer.Lift()
		awaitReply(t, reply, "OK")
		g.a.Expect("5", "%s 1 x", scriptedGet)
		g.expectToOutliveA("5")
	})
}

func TestAColdStewardWarmsNoReplica(t *testing.T) {
	Run(t, tapped(3), func(t *testing.T, c *Cluster) {
		g := &trio{Cluster: c, group: paxos.GroupID{Placement: c.Roster().PlacementEpoch}}
		follower := c.Nodes[1]
		at := paxos.Position{Ballot: paxos.Ballot{Counter: 100, Node: c.idOf(c.Nodes[0])}}
		// The test is the steward. All slots are empty, and so match; only that of y is warm.
		offer := &replica.Offer{Digests: make([]uint64, ring.Slots), Warm: new(ring.SlotSet)}
		offer.Warm.Add(ring.SlotOf([]byte("y")))
		proposal := replica.Proposal{Group: g.group, Accept: paxos.Accept{Position: at, Entry: &paxos.Entry{ID: at}}, Offer: offer}
		follower.mustAsk(peer.OpEntry, proposal.Encode(nil))
		if x, y := g.isWarm(follower, "x"), g.isWarm(follower, "y"); x || !y {
			t.Fatalf("x is warm: %v, and y: %v", x, y)
		}
	})
}

func TestAWeakIncrementBesideAPendingOneCountsToo(t *testing.T) {
	runTrio(t, tapped(3), func(t *testing.T, g *trio) {
		pending := g.Intercept(Delayed, to(peer.OpEntry))
		reply := g.a.begin("INCRBY x 10")
		pending.AwaitHit()
		g.a.Expect("101", "DC_ONE INCRBY x 100")
		pending.Lift()
		awaitReply(t, reply, "11")
		g.a.Expect("111", "GET x")
	})
}
