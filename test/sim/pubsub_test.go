package sim

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

func subscribe(t *testing.T, n *Node, args ...string) *Client {
	t.Helper()
	c := n.Dial("")
	if got := c.Do(args...); !strings.HasSuffix(got, " 1") {
		t.Fatalf("%v through %s: %s", args, n, got)
	}
	return c
}

// payloads returns those of the messages that arrive until a second has passed with none.
func (c *Client) payloads() (payloads []string) {
	for c.conn.SetDeadline(time.Now().Add(time.Second)) == nil {
		message, err := c.read()
		if err != nil {
			break
		}
		payloads = append(payloads, message[strings.LastIndexByte(message, ' ')+1:])
	}
	return payloads
}

// publishEverywhere has each node publish its name with the numbers from 1 to count.
func publishEverywhere(nodes []*Node, count int) {
	var publishers sync.WaitGroup
	for _, n := range nodes {
		publishers.Go(func() {
			c := n.Dial("")
			defer c.Close()
			for i := 1; i < count; i += 2 {
				c.Pipeline([]string{"PUBLISH", "news", fmt.Sprint(n.Name, ":", i)}, []string{"PUBLISH", "news", fmt.Sprint(n.Name, ":", i+1)})
				time.Sleep(20 * time.Millisecond)
			}
		})
	}
	publishers.Wait()
}

func expectInOrder(t *testing.T, payloads []string) {
	t.Helper()
	latest := map[string]int{}
	for _, payload := range payloads {
		publisher, digits, _ := strings.Cut(payload, ":")
		number, _ := strconv.Atoi(digits)
		if number <= latest[publisher] {
			t.Fatalf("%s came after number %d", payload, latest[publisher])
		}
		latest[publisher] = number
	}
}

func TestEveryMessageReachesEveryDataCentreInOrder(t *testing.T) {
	Run(t, layout(3, 2), func(t *testing.T, c *Cluster) {
		subscribers := []*Client{
			subscribe(t, c.Nodes[0], "SUBSCRIBE", "news"), subscribe(t, c.Nodes[1], "PSUBSCRIBE", "n*"), subscribe(t, c.Nodes[4], "SUBSCRIBE", "news"),
		}
		publishEverywhere(c.Nodes, 40)
		for _, subscriber := range subscribers {
			payloads := subscriber.payloads()
			if expectInOrder(t, payloads); len(payloads) != 40*len(c.Nodes) {
				t.Fatalf("%d messages have arrived", len(payloads))
			}
		}
		start := time.Now()
		if c.Nodes[2].Expect("2", "PUBLISH news x"); time.Since(start) >= c.options.Far {
			t.Fatal("PUBLISH has waited for the other data centre")
		}
		c.Nodes[2].Expect("news 2", "PUBSUB NUMSUB news")
		c.Nodes[3].Expect("1", "PUBSUB NUMPAT")
	})
}

func TestFaultsLoseMessagesButNeverRepeatOrReorderThem(t *testing.T) {
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		a, b := c.Nodes[0], c.Nodes[1]
		subscriber := subscribe(t, b, "SUBSCRIBE", "news")
		var publishing sync.WaitGroup
		publishing.Go(func() { publishEverywhere([]*Node{a, c.Nodes[2]}, 400) })
		for _, fault := range []func(){func() { c.ResetConns(a, b) }, b.Pause, b.Resume, func() { c.Split(b) }, c.Heal} {
			time.Sleep(800 * time.Millisecond)
			fault()
		}
		publishing.Wait()
		c.AwaitQuiet()
		expectInOrder(t, subscriber.payloads())

		a.Expect("1", "PUBLISH news calm")
		if got := subscriber.payloads(); len(got) != 1 || got[0] != "calm" {
			t.Fatalf("after the faults, got %q", got)
		}
		b.Kill()
		a.Expect("0", "PUBLISH news nobody")
		a.Expect("news 0", "PUBSUB NUMSUB news")
	})
}

func TestWaitCountsTheCopiesThatTheLevelsEnsure(t *testing.T) {
	Run(t, layout(3, 3), func(t *testing.T, c *Cluster) {
		client := c.Nodes[0].Dial("")
		expect := func(want string, levels ...string) {
			t.Helper()
			for _, level := range levels {
				client.Pipeline([]string{"DYNO.CONSISTENCY", "WRITE", level}, []string{"SET", "k", "v"})
			}
			if got := client.Do("WAIT", "5", "0"); got != want {
				t.Fatalf("after %v: got %s, want %s", levels, got, want)
			}
		}
		expect("0", "DC_ONE", "DC_QUORUM")
		expect("0")
		expect("1", "DC_QUORUM")
		expect("3", "DC_EACH_SAFE_QUORUM")

		c.Nodes[1].Stop()
		c.Nodes[2].Stop()
		c.Await(time.Minute, "the others are Down", func() bool { return c.Nodes[0].Sees(c.Nodes[2]) == "Down" })
		expect("0", "DC_QUORUM") // a hint is no replica
	})
}
