// Package linear records what clients asked and were told, and checks that string
// commands were linearizable key by key.
package linear

import (
	"fmt"
	"strings"
	"sync"
	"time"
)

// A reply is written as redis-cli shows it without quotes: OK, 7, a value, Nil, or
// an error behind a minus sign. Lost is for a connection that broke first.
const (
	Nil  = "(nil)"
	Lost = "-LOST the connection"
)

// Op is one command, whose first argument is its key.
type Op struct {
	Client int
	// Via says how it was sent: through which node, at which level.
	Via   string
	Args  []string
	Reply string

	Start, End time.Duration // since the history began
	// Call and Return order the events exactly, even under a clock that stands still.
	Call, Return int64
}

// Key returns the key of the command.
func (op *Op) Key() string { return op.Args[1] }

// Refused reports whether the reply promises that the command had no effect.
func (op *Op) Refused() bool {
	return strings.HasPrefix(op.Reply, "-NOQUORUM ") || strings.HasPrefix(op.Reply, "-TRYAGAIN ")
}

// Uncertain reports whether the command may take effect at any later time, or never.
func (op *Op) Uncertain() bool { return op.Reply == Lost || strings.HasPrefix(op.Reply, "-UNCERTAIN ") }

// Answered reports whether the command ran.
func (op *Op) Answered() bool { return !op.Refused() && !op.Uncertain() }

func (op *Op) String() string {
	return fmt.Sprintf("%9.4fs %9.4fs  client %-2d %-24s %s → %s",
		op.Start.Seconds(), op.End.Seconds(), op.Client, op.Via, strings.Join(op.Args, " "), op.Reply)
}

// Format returns ops one to a line.
func Format(ops []*Op) string {
	var lines strings.Builder
	for _, op := range ops {
		fmt.Fprintln(&lines, op)
	}
	return lines.String()
}

// History is the commands of concurrent clients.
type History struct {
	began time.Time

	mu     sync.Mutex
	events int64
	byKey  map[string][]*Op
}

// NewHistory returns a history that begins now.
func NewHistory() *History { return &History{began: time.Now(), byKey: map[string][]*Op{}} }

// Begin records a command that is about to be sent.
func (h *History) Begin(client int, via string, args ...string) *Op {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.events++
	op := &Op{Client: client, Via: via, Args: args, Start: time.Since(h.began), Call: h.events}
	h.byKey[op.Key()] = append(h.byKey[op.Key()], op)
	return op
}

// End records the reply to op.
func (h *History) End(op *Op, reply string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.events++
	op.Reply, op.End, op.Return = reply, time.Since(h.began), h.events
}

// ByKey returns each key's commands in the order of their calls. The clients must
// have finished.
func (h *History) ByKey() map[string][]*Op { return h.byKey }
