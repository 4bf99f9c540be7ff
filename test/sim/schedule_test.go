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

// TestSchedules harms clusters at random while clients use them, heals everything, lets
// the clients go on for a while, and checks the promises.
func TestSchedules(t *testing.T) {
	first, last := seedRange(t)
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			runSchedule(t, seed)
		})
	}
}

// weather is a kind of schedule.
type weather struct {
	name    string
	options func(seed uint64, random *rand.Rand) Options
	// prepare adds the machines that may join, and harm deals out faults until a time.
	prepare func(*nemesis)
	harm    func(*nemesis, time.Time)
	clients crew
	// pause is the longest that a client thinks, and length the longest that faults last.
	pause, length time.Duration
}

func weatherOf(seed uint64) weather {
	switch seed % 8 {
	case 0:
		return weather{"duel", drawDuelOptions, (*nemesis).planDuel, (*nemesis).duel, duelCrew, 100 * time.Millisecond, 5 * time.Second}
	case 3, 6:
		return weather{"resize", drawResizeOptions, (*nemesis).planMoves, (*nemesis).resize, resizeCrew, 80 * time.Millisecond, 7 * time.Second}
	case 1, 5:
		return weather{"quiet", drawQuietOptions, func(*nemesis) {}, (*nemesis).quiet, quietCrew, 20 * time.Millisecond, 6 * time.Second}
	}
	return weather{"storm", drawOptions, (*nemesis).planResizing, (*nemesis).storm, fullCrew, 60 * time.Millisecond, 8 * time.Second}
}

const (
	// calmLength is how long the clients go on once the faults are over.
	calmLength = 500 * time.Millisecond
	calmNote   = "the calm begins"
)

func runSchedule(t *testing.T, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	w := weatherOf(seed)
	options := w.options(seed, random)
	var tr *trial
	var placements int
	var final map[string]string
	var complaints []complaint // an error inside the simulation would end the test before the judging
	events := play(t, options, func(t *testing.T, c *Cluster) {
		defer c.ExpectOneRosterAnEpoch() // even if the cluster never settles, of which this is a likely cause
		c.restartStopwatch()
		cfg := c.Nodes[0].Config
		c.Note("%s: nodes %v, replicas %d, fsync %s, handoff %v, gossip %v",
			w.name, options.DCs, cfg.Replicas, cfg.Fsync, cfg.HintedHandoff, cfg.GossipInterval)
		m := newNemesis(c, random)
		w.prepare(m)
		tr = &trial{
			c: c, history: linear.NewHistory(), uses: map[string]*usage{}, lossy: m.mayLose, pause: w.pause, tags: drawTags(random),
			severalGroups: m.fewestReplicas < cfg.Replicas,
		}

		began := time.Now()
		until := time.Now().Add(between(random, 3*time.Second, w.length))
		wait := tr.start(w.clients, seed, until)
		w.harm(m, until)
		m.cureAll()
		wait()
		m.finishResizing()
		c.awaitConnected()
		placements = c.placementsSince(began)

		c.Note(calmNote)
		tr.calm = true
		wait = tr.start(w.clients, ^seed, time.Now().Add(calmLength))
		wait()

		c.awaitRepaired()
		tr.markLateWeakPuts()
		final, complaints = readReplicas(t, c, tr.history.ByKey())
		complaints = append(complaints, readThroughQuorums(c, final)...)
	})

	// Judging takes real time, so it stays outside the simulation.
	progress := tr.judgeProgress()
	t.Logf("%s, nodes %v, %d new placements: %s", w.name, options.DCs, placements, progress)
	complaints = append(complaints, progress.complaints()...)
	o := outcome{tr.history.ByKey(), final, tr.lossy}
	for key, ops := range o.byKey {
		if err := o.judge(key, ops); err != nil {
			complaints = append(complaints, complaintAbout(key, ops, err))
		}
	}
	report(t, complaints, events)
}

// placementsSince counts the steps of the roster that have retired all groups.
func (c *Cluster) placementsSince(start time.Time) (count int) {
	for i, roster := range c.rosters.during(span{start, time.Now()}, c.Nodes[0]) {
		if i > 0 && roster.PlacementEpoch == roster.Epoch {
			count++
		}
	}
	return count
}

// readReplicas returns each key's value, and a complaint for each whose replicas' own copies
// differ. Only the last key of each family has been used since the faults ended, so no
// read can have mended the others.
func readReplicas(t *testing.T, c *Cluster, byKey map[string][]*linear.Op) (map[string]string, []complaint) {
	for _, n := range c.Nodes {
		n.Skew(time.Hour) // past every TTL, on every clock
	}
	running := c.Running()
	clients := map[string]*Client{}
	for _, n := range running {
		clients[n.Name] = n.Dial("")
	}
	final := map[string]string{}
	var differences []complaint
	for name, ops := range byKey {
		for _, key := range keysFiledUnder(name, ops) {
			var copies []string
			replicas := strings.Fields(clients[running[0].Name].Do("DYNO.REPLICAS", key))
			for _, replica := range replicas {
				if clients[replica] == nil {
					t.Fatalf("the replicas of %s are %v, and %s cannot be asked", key, replicas, replica)
				}
				copies = append(copies, clients[replica].Do(append([]string{"DYNO.LOCAL"}, reading(key)...)...))
			}
			final[key] = copies[0]
			if len(slices.Compact(slices.Clone(copies))) > 1 {
				text := fmt.Sprintf("the replicas %v of %s hold %.200q:\n%s", replicas, key, copies, formatLast(ops, 15))
				differences = append(differences, newComplaint("replicas", text, ops))
			}
		}
	}
	return final, differences
}

// keysFiledUnder returns the keys that the ops of one name in the history have used.
func keysFiledUnder(name string, ops []*linear.Op) []string {
	switch familyOf(name) {
	case "strict":
		return stringKeys(ops)
	case "shuttle":
		return []string{name, twin(name)}
	}
	return []string{name}
}

// readThroughQuorums checks that the keys of all transactions can still be read, as the
// replicas hold them. One that a crash has left locked for good would show nowhere else.
func readThroughQuorums(c *Cluster, final map[string]string) (found []complaint) {
	complain := func(format string, args ...any) {
		found = append(found, newComplaint("last read", fmt.Sprintf(format, args...), nil))
	}
	byDC := map[string][]string{}
	for key := range final {
		if rest, ok := strings.CutPrefix(key, "strict-"); ok {
			dc, _, _ := strings.Cut(rest, ":")
			byDC[dc] = append(byDC[dc], key)
		}
	}
	for _, n := range c.Running() {
		keys := byDC[n.Config.DC]
		if len(keys) == 0 {
			continue
		}
		delete(byDC, n.Config.DC)
		reply := n.Do("%s MGET %s", safe, strings.Join(keys, " "))
		values := strings.Fields(reply)
		if strings.HasPrefix(reply, "-") || len(values) != len(keys) {
			complain("the last MGET through %s has failed: %s", n, abridge(reply))
			continue
		}
		for i, key := range keys {
			if values[i] != final[key] {
				complain("the replicas hold %s in %s, but a quorum read through %s gives %s", final[key], key, n, values[i])
			}
		}
	}
	return found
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
