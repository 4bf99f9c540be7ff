package sim

import (
	"errors"
	"flag"
	"fmt"
	"maps"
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
		return 1, 4
	case *seeds == "":
		return 1, 16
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
	lossy  bool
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
		m := newNemesis(c, random)
		tr.lossy = m.mayLose
		wait := tr.start(seed)
		m.run(tr.until)
		wait()
		m.finishResizing()
		c.AwaitQuiet()

		if len(tr.late) > 0 {
			t.Errorf("requests outlived their deadline:\n%s", linear.Format(tr.late))
		}
		o = outcome{tr.history.ByKey(), readReplicas(t, c, tr.history), c.Total("dynonode_puts_on_hints_total") > 0, tr.lossy}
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
	for _, n := range c.Running() {
		clients[n.Name] = n.Dial("")
	}
	final := map[string]string{}
	keys := slices.Collect(maps.Keys(history.ByKey()))
	for _, key := range keys {
		if strings.HasPrefix(key, "shuttle") {
			keys = append(keys, twin(key))
		}
	}
	for _, key := range keys {
		ops := history.ByKey()[key]
		var copies []string
		replicas := strings.Fields(clients[c.Running()[0].Name].Do("DYNO.REPLICAS", key))
		for _, name := range replicas {
			if clients[name] == nil {
				t.Fatalf("the replicas of %s are %v, and %s cannot be asked", key, replicas, name)
			}
			copies = append(copies, clients[name].Do(append([]string{"DYNO.LOCAL"}, reading(key)...)...))
		}
		if final[key] = copies[0]; len(slices.Compact(slices.Clone(copies))) > 1 {
			t.Errorf("the replicas %v of %s hold %v:\n%s", replicas, key, copies, linear.Format(ops))
		}
	}
	return final
}

// reading returns the command that shows all of a key.
func reading(key string) []string {
	switch family, _, _ := strings.Cut(key, ":"); {
	case family == "counter-hash":
		return []string{"HGET", key, "f"}
	case family == "counter-zset":
		return []string{"ZSCORE", key, "m"}
	case family == "gather-set":
		return []string{"SMEMBERS", key}
	case family == "gather-stream":
		return []string{"XRANGE", key, "-", "+"}
	case family == "gather-hash":
		return []string{"HKEYS", key}
	case family == "gather-list" || strings.HasPrefix(key, "queue") || strings.HasPrefix(key, "shuttle"):
		return []string{"LRANGE", key, "0", "-1"}
	}
	return []string{"GET", key}
}
