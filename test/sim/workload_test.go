package sim

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"time"

	"dynonode/test/linear"
)

const (
	one      = "DC_ONE"
	quorum   = "DC_QUORUM"
	safe     = "DC_SAFE_QUORUM"
	eachSafe = "DC_EACH_SAFE_QUORUM"
)

// trial is the clients of one schedule and what they have seen. A key's name starts
// with its family, which decides how it is used and checked.
type trial struct {
	c       *Cluster
	history *linear.History
	until   time.Time
	// lossy means that a node may lose its disk, and with it the only copy of a write at DC_ONE.
	lossy bool

	mu   sync.Mutex
	uses map[string]*usage // by family
	late []*linear.Op
}

// usage is a family's present key. A key is retired before its history gets too
// long to check.
type usage struct{ generation, ops, uncertain int }

// key returns the key to use next, and how often it has been used.
func (tr *trial) key(family string, most int) (string, int) {
	const mostUncertain = 5
	tr.mu.Lock()
	defer tr.mu.Unlock()
	u := tr.uses[family]
	if u == nil {
		u = new(usage)
		tr.uses[family] = u
	}
	if u.ops >= most || u.uncertain >= mostUncertain {
		*u = usage{generation: u.generation + 1}
	}
	u.ops++
	return fmt.Sprint(family, ":", u.generation), u.ops - 1
}

// user is one client.
type user struct {
	*trial
	id     int
	random *rand.Rand
}

// do sends a command through one of nodes, and returns nil if it could not connect.
func (u *user) do(nodes []*Node, level, family string, args ...string) *linear.Op {
	n := pick(u.random, nodes...)
	upsets := n.upsets.Load()
	if upsets%2 == 1 && u.random.IntN(10) > 0 {
		return nil
	}
	client := n.Dial(level)
	if client == nil {
		return nil
	}
	defer client.Close()
	op := u.history.Begin(u.id, n.Name+" "+level, args...)
	reply, extra := u.send(client, n.Config.RequestTimeout+time.Second, args)
	u.history.End(op, reply)

	u.mu.Lock()
	defer u.mu.Unlock()
	if use := u.uses[family]; use != nil && op.Uncertain() {
		use.uncertain++
	}
	undisturbed := upsets%2 == 0 && n.upsets.Load() == upsets
	if undisturbed && (op.End-op.Start > n.Config.RequestTimeout+extra || op.Reply == linear.Lost) {
		u.late = append(u.late, op)
	}
	return op
}

// send sends a command as it is, or in a form that must have the same effect. It also
// returns how much longer that form may take.
func (u *user) send(client *Client, patience time.Duration, args []string) (reply string, extra time.Duration) {
	const wait = 100 * time.Millisecond
	switch form := u.random.IntN(8); {
	case strings.HasPrefix(args[1], "register") || args[0] == "LMOVE" && form < 2:
	case form == 0:
		return client.exchange(patience, append([]string{"EVAL", "return redis.call(unpack(ARGV))", "1", args[1]}, args...))[0], 0
	case form == 1: // a key in another slot makes it take leases
		return strings.TrimSuffix(client.exchange(patience, []string{"MULTI"}, args, []string{"TYPE", "other"}, []string{"EXEC"})[3], " none"), 0
	case form == 2:
		return client.exchange(patience, []string{"MULTI"}, args, []string{"EXEC"})[2], 0
	case args[0] == "LPOP" && form > 4:
		extra = wait + patience
		return strings.TrimPrefix(client.exchange(patience+extra, []string{"BLPOP", args[1], fmt.Sprint(wait.Seconds())})[0], args[1]+" "), extra
	}
	return client.exchange(patience, args)[0], 0
}

func (u *user) value() string { return strconv.Itoa(100 + u.random.IntN(900)) }

func (u *user) anyLevel() string {
	if level := pick(u.random, one, quorum, quorum, safe, eachSafe); level != one || !u.lossy {
		return level
	}
	return quorum
}

func (u *user) someDC() (string, []*Node) {
	dc := pick(u.random, u.c.Nodes...).Config.DC
	return dc, u.c.DC(dc)
}

func (u *user) think() { time.Sleep(between(u.random, 0, 60*time.Millisecond)) }

// linearizable uses every kind of string command at a safe level.
func (u *user) linearizable() {
	dc, nodes := u.someDC()
	family, level := "linear-"+dc, safe
	if len(u.c.options.DCs) > 1 && u.random.IntN(2) == 0 {
		family, level, nodes = "linear-each", eachSafe, u.c.Nodes
	}
	key, _ := u.key(family, 60)
	u.do(nodes, level, family, pick(u.random, [][]string{
		{"GET", key}, {"GET", key}, {"INCR", key}, {"INCRBY", key, u.value()}, {"SET", key, u.value()},
		{"SET", key, u.value(), "NX"}, {"GETSET", key, u.value()}, {"DEL", key}, {"APPEND", key, "7"},
	}...)...)
}

// register only reads and puts, at DC_QUORUM.
func (u *user) register() {
	dc, nodes := u.someDC()
	key, _ := u.key("register-"+dc, 60)
	u.do(nodes, quorum, "register-"+dc, pick(u.random, []string{"GET", key}, []string{"GET", key}, []string{"SET", key, u.value()})...)
}

// ticket draws numbers at DC_QUORUM.
func (u *user) ticket() {
	dc, nodes := u.someDC()
	key, _ := u.key("ticket-"+dc, 200)
	u.do(nodes, quorum, "", "INCR", key)
}

// counter adds a different power of 4 each time, anywhere and at any level. The digits
// of the sum then say how often each increment has counted.
func (u *user) counter() {
	family := pick(u.random, "counter", "counter", "counter-hash", "counter-zset")
	key, use := u.key(family, 25)
	step := strconv.Itoa(1 << (2 * use))
	u.do(u.c.Nodes, u.anyLevel(), "", map[string][]string{
		"counter": {"INCRBY", key, step}, "counter-hash": {"HINCRBY", key, "f", step}, "counter-zset": {"ZINCRBY", key, step, "m"},
	}[family]...)
}

// once sets a key of its own, and may delete it.
func (u *user) once() {
	key, _ := u.key("once", 1)
	if u.do(u.c.Nodes, u.anyLevel(), "", "SET", key, u.value()) != nil && u.random.IntN(2) == 0 {
		u.think()
		u.do(u.c.Nodes, u.anyLevel(), "", "DEL", key)
	}
}

// ordered writes a key of its own again and again, by puts and by updates.
func (u *user) ordered() {
	_, nodes := u.someDC()
	key, _ := u.key("ordered", 1)
	for range 4 {
		u.do(nodes, pick(u.random, quorum, quorum, safe), "",
			pick(u.random, []string{"SET", key, u.value()}, []string{"GETSET", key, u.value()}, []string{"DEL", key})...)
	}
}

// fleeting watches a key of its own expire, at a safe level.
func (u *user) fleeting() {
	_, nodes := u.someDC()
	key, _ := u.key("fleeting", 1)
	u.do(nodes, safe, "", "SET", key, u.value(), "PX", "300")
	for range 6 {
		u.think()
		u.do(nodes, safe, "", "GET", key)
	}
}

// gather adds items of their own to a set, a hash, a list or a stream, anywhere and at any level.
// There are enough of them to make the collection a large one.
func (u *user) gather() {
	family := pick(u.random, "gather-set", "gather-hash", "gather-list", "gather-stream")
	key, use := u.key(family, 1000)
	args := []string{map[string]string{"gather-set": "SADD", "gather-hash": "HSET", "gather-list": "RPUSH"}[family], key}
	if family == "gather-stream" {
		args = []string{"XADD", key, "*"}
	}
	for i := range 12 {
		if args = append(args, fmt.Sprint(use, ".", i)); family == "gather-hash" {
			args = append(args, "v")
		}
	}
	u.do(u.c.Nodes, u.anyLevel(), "", args...)
}

// queue pushes and pops in one data centre.
func (u *user) queue() {
	dc, nodes := u.someDC()
	key, use := u.key("queue-"+dc, 1000)
	u.do(nodes, pick(u.random, quorum, quorum, safe), "", pick(u.random, []string{"RPUSH", key, strconv.Itoa(use)}, []string{"LPOP", key})...)
}

// shuttle moves items to and fro between two lists in different slots.
func (u *user) shuttle() {
	dc, nodes := u.someDC()
	key, use := u.key("shuttle-"+dc, 40)
	u.do(nodes, pick(u.random, quorum, quorum, safe), "", pick(u.random, []string{"RPUSH", key, strconv.Itoa(use)},
		[]string{"LMOVE", key, twin(key), "LEFT", "RIGHT"}, []string{"LMOVE", twin(key), key, "LEFT", "RIGHT"})...)
}

// twin names the other list of a shuttle.
func twin(key string) string {
	if first, ok := strings.CutSuffix(key, ":twin"); ok {
		return first
	}
	return key + ":twin"
}

// start sets the clients going. The returned function waits for them.
func (tr *trial) start(seed uint64) (wait func()) {
	var users sync.WaitGroup
	for id, work := range []func(*user){
		(*user).linearizable, (*user).linearizable, (*user).linearizable, (*user).linearizable,
		(*user).register, (*user).register, (*user).register, (*user).ticket, (*user).ticket, (*user).ticket,
		(*user).counter, (*user).counter, (*user).once, (*user).ordered, (*user).fleeting,
		(*user).gather, (*user).queue, (*user).queue, (*user).shuttle, (*user).shuttle,
	} {
		u := &user{tr, id, rand.New(rand.NewPCG(seed, uint64(id)+1))}
		users.Go(func() {
			for ; time.Now().Before(tr.until); u.think() {
				work(u)
			}
		})
	}
	return users.Wait
}
