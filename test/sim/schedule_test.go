package sim

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"dynonode/test/linear"
)

var seeds = flag.String("seeds", "", "the schedules to run, such as 7 or 1000-2999")

func seedRange(t *testing.T) (first, last uint64) {
	switch {
	case *seeds == "" && testing.Short():
		return 1, 8
	case *seeds == "":
		return 1, 60
	}
	from, to, isRange := strings.Cut(*seeds, "-")
	if !isRange {
		to = from
	}
	first, badFirst := strconv.ParseUint(from, 10, 64)
	last, badLast := strconv.ParseUint(to, 10, 64)
	if err := errors.Join(badFirst, badLast); err != nil || last < first {
		t.Fatalf("-seeds %s: want FIRST-LAST", *seeds)
	}
	return first, last
}

// TestSchedules harms clusters at random while clients use them, heals everything,
// and checks the promises.
func TestSchedules(t *testing.T) {
	first, last := seedRange(t)
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			runSchedule(t, seed)
		})
	}
}

// outcome is what a schedule leaves to be judged.
type outcome struct {
	byKey map[string][]*linear.Op
	// final has each key's value, which all of its replicas agree on.
	final map[string]string
	// hinted means that some put counted a hint, which voids what DC_QUORUM says of order.
	hinted bool
}

func runSchedule(t *testing.T, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	options := drawOptions(seed, random)
	var o outcome
	events := play(t, options, func(t *testing.T, c *Cluster) {
		cfg := c.Nodes[0].Config
		c.Note("nodes %v, replicas %d, fsync %s, handoff %v, gossip %v", options.DCs, cfg.Replicas, cfg.Fsync, cfg.HintedHandoff, cfg.GossipInterval)
		tr := &trial{c: c, history: linear.NewHistory(), uses: map[string]*usage{}}
		tr.until = time.Now().Add(between(random, 3*time.Second, 9*time.Second))
		c.restartStopwatch()
		wait := tr.start(seed)
		(&nemesis{c, random, map[*Node]func(){}}).run(tr.until)
		wait()
		c.AwaitQuiet()

		if len(tr.late) > 0 {
			t.Errorf("requests outlived their deadline:\n%s", linear.Format(tr.late))
		}
		o = outcome{tr.history.ByKey(), readReplicas(t, c, tr.history), c.Total("dynonode_puts_on_hints_total") > 0}
	})
	// Judging takes real time, so it stays outside the simulation.
	answered, all := 0, 0
	for key, ops := range o.byKey {
		if err := o.judge(key, ops); err != nil {
			t.Error(err)
		}
		all += len(ops)
		answered += len(slices.DeleteFunc(slices.Clone(ops), func(op *linear.Op) bool { return !op.Answered() }))
	}
	t.Logf("nodes %v: %d of %d commands answered", options.DCs, answered, all)
	if t.Failed() {
		t.Logf("events:\n%s", events)
	}
}

// readReplicas returns each key's value, having checked that every replica's own copy
// has it. Nothing has read the keys since the faults ended.
func readReplicas(t *testing.T, c *Cluster, history *linear.History) map[string]string {
	for _, n := range c.Nodes {
		n.Skew(time.Hour) // past every TTL, on every clock
	}
	clients := map[string]*Client{}
	for _, n := range c.Nodes {
		clients[n.Name] = n.Dial("")
	}
	final := map[string]string{}
	for key, ops := range history.ByKey() {
		var copies []string
		replicas := strings.Fields(clients["a"].Do("DYNO.REPLICAS", key))
		for _, name := range replicas {
			copies = append(copies, clients[name].Do("DYNO.LOCAL", "GET", key))
		}
		if final[key] = copies[0]; len(slices.Compact(slices.Clone(copies))) > 1 {
			t.Errorf("the replicas %v of %s hold %v:\n%s", replicas, key, copies, linear.Format(ops))
		}
	}
	return final
}

func (o outcome) judge(key string, ops []*linear.Op) error {
	final := o.final[key]
	family, _, _ := strings.Cut(strings.ReplaceAll(key, "-", ":"), ":")
	var complaint string
	switch {
	case family == "linear" || family == "register" && !o.hinted:
		const afterAll = 1 << 60
		return linear.Check(append(ops, &linear.Op{Via: "every replica", Args: []string{"GET", key}, Reply: final, Call: afterAll, Return: afterAll + 1}))
	case family == "ticket":
		complaint = judgeTickets(ops, final)
	case family == "counter":
		complaint = judgeCounter(ops, final)
	case family == "once":
		complaint = judgeOnce(ops, final)
	case family == "ordered" && !o.hinted:
		complaint = judgeOrdered(ops, final)
	case family == "fleeting":
		complaint = judgeFleeting(ops)
	}
	if complaint != "" {
		return fmt.Errorf("%s ends as %s, and %s:\n%s", key, final, complaint, linear.Format(ops))
	}
	return nil
}

func number(value string) int64 {
	n, _ := strconv.ParseInt(value, 10, 64) // an absent counter is 0
	return n
}

func judgeTickets(ops []*linear.Op, final string) string {
	drawn, uncertain := map[string]bool{}, 0
	for _, op := range ops {
		if op.Uncertain() {
			uncertain++
		} else if op.Answered() {
			if drawn[op.Reply] {
				return "two clients drew " + op.Reply
			}
			drawn[op.Reply] = true
		}
	}
	if n := int(number(final)); n < len(drawn) || n > len(drawn)+uncertain {
		return fmt.Sprintf("%d increments were answered and %d uncertain", len(drawn), uncertain)
	}
	return ""
}

func judgeCounter(ops []*linear.Op, final string) string {
	for _, op := range ops {
		step := number(op.Args[2])
		if times := number(final) / step % 4; times > 1 || times == 1 && op.Refused() || times == 0 && op.Answered() {
			return fmt.Sprintf("the increment by %d has counted %d times", step, times)
		}
	}
	return ""
}

func judgeOnce(ops []*linear.Op, final string) string {
	set, del := ops[0], ops[len(ops)-1]
	switch mayBeDeleted := del != set && !del.Refused(); {
	case final != linear.Nil && (final != set.Args[2] || set.Refused()):
		return "nothing has stored that"
	case final != linear.Nil && del.Reply == "1":
		return "it was deleted"
	case final == linear.Nil && set.Answered() && !mayBeDeleted:
		return "an acknowledged write is lost"
	}
	return ""
}

func judgeOrdered(ops []*linear.Op, final string) string {
	latest := linear.Nil
	for _, op := range ops {
		written := linear.Nil
		if op.Args[0] != "DEL" {
			written = op.Args[2]
		}
		if op.Answered() {
			latest = written
		} else if op.Uncertain() && written == final {
			return ""
		}
	}
	if final != latest {
		return "the last acknowledged write left " + latest
	}
	return ""
}

func judgeFleeting(ops []*linear.Op) string {
	gone := false
	for _, op := range ops[1:] {
		if ops[0].Reply == "OK" && op.Answered() {
			if gone && op.Reply != linear.Nil {
				return "it came back after it had expired"
			}
			gone = op.Reply == linear.Nil
		}
	}
	return ""
}
