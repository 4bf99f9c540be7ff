package sim

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"dynonode/coordinator/paxos"
	wirerequest "dynonode/coordinator/request"
	"dynonode/internal/peer"
	"dynonode/internal/wire"
	"dynonode/test/linear"
	"dynonode/test/simnet"
)

// largeSet is more than a command may go through in a batch, and makes nine pieces.
const largeSet = 17_000

// entryWithPiece matches the entry to a node that carries about the n'th piece. Each piece goes once to be staged, several
// to an entry, and once to be merged.
func entryWithPiece(node *Node, n int32) func(Message) bool {
	const pieceBytes = 56 << 10
	var seen atomic.Int32
	return func(m Message) bool {
		if m.Op != peer.OpEntry || m.To != node || len(m.Payload) < 10<<10 {
			return false
		}
		size := int32(len(m.Payload))
		total := seen.Add(size)
		return total-size < n*pieceBytes && n*pieceBytes <= total
	}
}

func TestALargeRenameIsWholeWhoeverDiesAtWhichPiece(t *testing.T) {
	const staging, merging = 4, 13
	before, after := fmt.Sprint(largeSet, " 3"), fmt.Sprint("0 ", largeSet)
	steward, coordinator := func(g *trio) []*Node { return []*Node{g.a} }, func(g *trio) []*Node { return []*Node{g.b} }
	for name, row := range map[string]struct {
		entry   int32
		victims func(*trio) []*Node
		want    string
	}{
		"the steward, while it is staged":     {staging, steward, after},
		"the coordinator, while it is staged": {staging, coordinator, before},
		"the steward, while it is merged":     {merging, steward, after},
		"the coordinator, while it is merged": {merging, coordinator, after},
		"all, while it is merged":             {merging, func(g *trio) []*Node { return g.Nodes }, after},
	} {
		t.Run(name, func(t *testing.T) {
			runTrio(t, tapped(3), func(t *testing.T, g *trio) {
				g.b.Expect("OK", "SET source v")
				fillSet(g.b, "source", "new", largeSet)
				g.b.Expect("OK", "SET target v")
				fillSet(g.b, "target", "old", 3)
				sizes := func(client *Client) string {
					return client.Pipeline([]string{"MULTI"}, []string{"SCARD", "source"}, []string{"SCARD", "target"}, []string{"EXEC"})[3]
				}
				var wrong sightings
				stop := repeat(g.c, "", func(_ int, client *Client) {
					if size := client.Do("SCARD", "target"); size != "3" && size != fmt.Sprint(largeSet) && !strings.HasPrefix(size, "-") {
						wrong.add("the target has %s members", size)
					}
				})

				step := g.Intercept(Delayed, entryWithPiece(g.c, row.entry))
				reply := g.b.begin("RENAME source target")
				step.AwaitHit()
				step.Lift()
				victims := row.victims(g)
				for _, n := range victims {
					n.PowerCut()
				}
				if got := <-reply; got != "OK" && (g.b.Up() || got != linear.Lost) {
					t.Errorf("RENAME got %s", got)
				}
				time.Sleep(2 * time.Second)
				stop()
				wrong.expectNone(t)
				for _, n := range victims {
					n.Start()
				}
				g.AwaitHealthy()
				expectReply(t, "the sizes", sizes(g.c.Dial("")), row.want)

				// A group cannot be sealed while it has a piece.
				g.check(g.a.SetReplicas("", 2))
				g.Await(time.Minute, "the old groups are gone", g.settled)
				expectReply(t, "the sizes in the new group", sizes(g.c.Dial("")), row.want)
			})
		})
	}
}

func TestAGroupThatRetiresFinishesThePiecesThatItHasCommitted(t *testing.T) {
	for entry, name := range map[int32]string{4: "while they are staged", 11: "while they are merged"} {
		t.Run(name, func(t *testing.T) {
			runTrio(t, tapped(3), func(t *testing.T, g *trio) {
				g.b.Expect("OK", "SET source v")
				fillSet(g.b, "source", "new", largeSet)
				steps := []*Rule{g.Intercept(Delayed, entryWithPiece(g.b, entry)), g.Intercept(Delayed, entryWithPiece(g.c, entry))}
				reply := g.b.begin("RENAME source target")
				steps[0].AwaitHit()
				placement := g.Roster().PlacementEpoch
				moved := make(chan error, 1)
				go func() { moved <- g.a.SetReplicas("", 2) }()
				g.Await(time.Second, "the group is retired", func() bool { return g.Roster().PlacementEpoch > placement })
				time.Sleep(10 * time.Millisecond)
				for _, step := range steps {
					step.Lift()
				}
				expectReply(t, "RENAME", <-reply, "OK")
				g.check(<-moved)
				g.c.Expect("0", "SCARD source")
				g.c.Expect(fmt.Sprint(largeSet), "SCARD target")
			})
		})
	}
}

func TestBulkCommandsLetOtherClientsInBetweenSmallEntries(t *testing.T) {
	runTrio(t, tapped(3), func(t *testing.T, g *trio) {
		var largest atomic.Int64
		g.Intercept(Refused, func(m Message) bool {
			if m.Op == peer.OpEntry {
				in := wire.NewReader(m.Payload)
				in.Bool() // the pace
				paxos.ReadGroupID(in)
				largest.Store(max(largest.Load(), int64(len(paxos.ReadAccept(in).Entry.Deltas))))
			}
			return false
		})
		push := []string{"RPUSH", "list"}
		for i := range largeSet {
			push = append(push, fmt.Sprint(i))
		}
		client := g.b.Dial("")
		expectReply(t, "RPUSH", client.Do(push...), fmt.Sprint(largeSet))
		g.b.Expect("1", "EXPIRE list 1000")
		g.b.Expect("1", "COPY list copy")
		expectReply(t, "LTRIM, and what follows it", strings.Join(client.Pipeline([]string{"LTRIM", "list", "-2", "-1"}, []string{"LRANGE", "list", "0", "-1"}), " "),
			fmt.Sprint("OK ", largeSet-2, largeSet-1))
		expectReply(t, "a script", client.Do("EVAL", "redis.call('LTRIM', KEYS[1], 5, 5) return redis.call('LRANGE', KEYS[1], 0, -1)", "1", "copy"), "5")

		// A list that is trimmed to nothing loses its expiry.
		expectReply(t, "RPUSH", client.Do(push...), fmt.Sprint(largeSet+2))
		g.b.Expect("OK", "LTRIM list 1 0")
		g.b.Expect("1", "RPUSH list x")
		g.b.Expect("-1", "TTL list")

		if limit := int64(400 << 10); largest.Load() == 0 || largest.Load() > limit {
			t.Errorf("the largest entry has %d bytes to merge", largest.Load())
		}
	})
}

// Every promise carries the pieces that have been staged, which here takes longer than a steward may stall.
func TestATakeoverOutlastsTheTransferOfStagedPieces(t *testing.T) {
	runTrio(t, layout(3), func(_ *testing.T, g *trio) {
		const size = 34 << 20
		g.setAllLinks(simnet.Link{Rate: 25e6})
		writer := g.a.Dial("")
		defer writer.Close()
		go writer.exchange(time.Minute, []string{"SET", "huge", strings.Repeat("v", size)})
		for g.BytesSent([]*Node{g.a}, []*Node{g.c}) < size*9/10 {
			time.Sleep(time.Millisecond)
		}
		g.a.Kill()
		stop := g.makeRivalsOfBAndC()
		defer stop()
		time.Sleep(3 * time.Second)
		g.b.Expect("OK", "SET after v")
	})
}

// largestEntry notes the size of the largest entry that is sent from now on.
func (c *Cluster) largestEntry() *atomic.Int64 {
	var largest atomic.Int64
	c.Intercept(Refused, func(m Message) bool {
		if m.Op == peer.OpEntry {
			largest.Store(max(largest.Load(), int64(len(m.Payload))))
		}
		return false
	})
	return &largest
}

func TestEveryCommandThatMovesALargeKeyGoesInPieces(t *testing.T) {
	for _, line := range []string{"MOVE source 1", "RENAMENX source target"} {
		runTrio(t, tapped(3), func(t *testing.T, g *trio) {
			g.a.Expect("OK", "SET source v")
			fillSet(g.a, "source", "new", largeSet)
			staged := g.Intercept(Delayed, taskOf(wirerequest.Stage, func(*wirerequest.Bundle, wirerequest.Task) bool { return true }))
			reply := g.b.begin("%s", line)
			staged.AwaitHit()
			staged.Lift()
			awaitReply(t, reply, "1")
		})
	}
}

func TestManyCopiesDoNotMakeOneHugeEntry(t *testing.T) {
	const valueBytes, copies = 4 << 20, 12
	var pipeline [][]string
	for i := range copies {
		pipeline = append(pipeline, []string{"COPY", "source", fmt.Sprint("target", i)})
	}
	for name, commands := range map[string][][]string{
		"a pipeline":    pipeline,
		"a transaction": slices.Concat(lines("MULTI"), pipeline, lines("EXEC")),
	} {
		t.Run(name, func(t *testing.T) {
			runTrio(t, tapped(3), func(t *testing.T, g *trio) {
				g.a.Expect("OK", "SET source %s", strings.Repeat("v", valueBytes))
				g.advance()
				g.advance()
				largest := g.largestEntry()
				client := g.a.Dial("")
				defer client.Close()
				client.Pipeline(commands...)
				g.b.Expect(fmt.Sprint(valueBytes), "STRLEN target%d", copies-1)
				if size := largest.Load(); size >= copies*valueBytes {
					t.Errorf("an entry has %d MiB", size>>20)
				}
			})
		})
	}
}
