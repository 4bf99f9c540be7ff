package sim

import (
	"fmt"
	"strings"
	"testing"

	"dynonode/test/linear"
)

func lines(text string) (commands [][]string) {
	for line := range strings.SplitSeq(text, ";") {
		commands = append(commands, strings.Fields(line))
	}
	return commands
}

func TestWatchedTransfersKeepTheirSum(t *testing.T) {
	for _, accounts := range [][2]string{{"{one}a", "{one}b"}, {"a", "b"}} {
		Run(t, layout(5), func(t *testing.T, c *Cluster) {
			from, to := accounts[0], accounts[1]
			c.Nodes[0].Expect("OK", "MSET %s 60 %s 0", from, to)
			race(c, func(_ int, client *Client) {
				for moved := 0; moved < 10; {
					seen := client.Pipeline([]string{"WATCH", from, to}, []string{"GET", from}, []string{"GET", to})
					replies := client.Pipeline(lines(fmt.Sprintf("MULTI; SET %s %d; SET %s %d; EXEC", from, number(seen[1])-1, to, number(seen[2])+1))...)
					if replies[3] == "OK OK" {
						moved++
					} else if replies[3] != linear.Nil {
						t.Errorf("EXEC: %s", replies[3])
						return
					}
					both := strings.Fields(client.Pipeline(lines(fmt.Sprintf("MULTI; GET %s; GET %s; EXEC", from, to))...)[3])
					if number(both[0])+number(both[1]) != 60 {
						t.Errorf("a transaction saw %v", both)
					}
				}
			})
			c.Nodes[1].Expect("0 60", "MGET %s %s", from, to)
		})
	}
}

func TestAWatchThatFailsStopsItsTransaction(t *testing.T) {
	Run(t, layout(3), func(t *testing.T, c *Cluster) {
		client := c.Nodes[0].Dial("")
		defer client.Close()
		c.Split(c.Nodes[0])
		if reply := client.Do("WATCH", "k"); !strings.HasPrefix(reply, "-NOQUORUM") {
			t.Fatalf("WATCH: %s", reply)
		}
		c.Heal()
		c.AwaitQuiet()
		if reply := client.Pipeline(lines("MULTI; SET k 1; EXEC")...)[2]; reply != linear.Nil {
			t.Fatalf("EXEC: %s", reply)
		}
	})
}
