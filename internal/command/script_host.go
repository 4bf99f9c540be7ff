package command

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"dynonode/internal/record"
	"dynonode/internal/resp"
	"dynonode/ring"
)

// keptOverhead is about what an element or a message costs beside its bytes.
const keptOverhead = 256

// scriptHost runs the commands of one script inside its Call.
type scriptHost struct {
	call     *Call
	db       uint8
	readOnly bool
	// slots has those of the declared keys. It is set only if the Call has no Database.
	slots map[ring.Slot]bool

	// The rest is about the command that was last admitted. It is here so that a command
	// allocates nothing of its own.
	inner   Call
	keys    []record.Key
	entries []*Entry
	reply   []byte
}

var scriptHosts = sync.Pool{New: func() any { return new(scriptHost) }}

func newScriptHost(c *Call, declared [][]byte, readOnly bool) *scriptHost {
	h := scriptHosts.Get().(*scriptHost)
	h.call = c
	h.db = c.DB
	h.readOnly = readOnly
	if c.Database == nil {
		h.slots = map[ring.Slot]bool{}
		for _, name := range declared {
			h.slots[ring.SlotOf(name)] = true
		}
	}
	return h
}

// release keeps the host for another script, unless its buffers have grown large.
func (h *scriptHost) release() {
	const maxKeys, maxReplyBytes = 16, 4 << 10
	if cap(h.keys) > maxKeys || cap(h.reply) > maxReplyBytes {
		return
	}
	clear(h.keys[:cap(h.keys)])
	clear(h.entries[:cap(h.entries)])
	*h = scriptHost{keys: h.keys, entries: h.entries, reply: h.reply}
	scriptHosts.Put(h)
}

// weight is the size of an entry's changes.
type weight struct{ deltaBytes, elements int }

// keyless has the commands without keys that a script can call.
var keyless = map[string]func(h *scriptHost, c *Call){
	"ping":     func(_ *scriptHost, c *Call) { pingInScript(c) },
	"echo":     func(_ *scriptHost, c *Call) { c.reply().bulk(c.Args[1]) },
	"time":     (*scriptHost).time,
	"select":   (*scriptHost).selectDB,
	"publish":  func(h *scriptHost, c *Call) { h.publish(c, false) },
	"spublish": func(h *scriptHost, c *Call) { h.publish(c, true) },
}

func keylessOf(spec *Spec) func(h *scriptHost, c *Call) {
	if spec.run != nil { // the usual case, which need not pay for the lookup
		return nil
	}
	return keyless[spec.Name]
}

const errReadOnlyScript = "ERR Write commands are not allowed from read-only scripts."

// admit makes every check of a script's command, and returns the error if one fails.
func (h *scriptHost) admit(spec *Spec, args [][]byte) (problem string) {
	switch {
	case spec == nil:
		return "ERR Unknown Redis command called from script"
	case !spec.ArityOK(len(args)) && spec.Keys.Step > 1 && len(args) >= -spec.Arity: // a key without its value
		return "ERR wrong number of arguments for '" + spec.Name + "' command"
	case !spec.ArityOK(len(args)):
		return "ERR Wrong number of args calling Redis command from script"
	case slices.ContainsFunc(args, func(word []byte) bool { return int64(len(word)) > h.call.maxValue() }):
		return errTooLong // a client could not have sent it either
	case keylessOf(spec) != nil && h.readOnly && spec.Kind == Broadcast: // Redis counts a message as a write
		return cmp.Or(spec.Permit(h.call.User, args), errReadOnlyScript)
	case keylessOf(spec) != nil:
		return spec.Permit(h.call.User, args)
	case spec.Kind == Keyspace && h.call.Database == nil:
		return fmt.Sprintf("ERR '%s' is not allowed from script: a script reaches only the slots of its keys", spec.Name)
	case !spec.OnDatabase() && !spec.HasKeys() || spec.Has(NoScript):
		return "ERR This Redis command is not allowed from script"
	case spec.Has(AfterUpgrade) && h.call.Database == nil: // only protocol 1 gives a script none
		return spec.NotUpgraded()
	case h.readOnly && spec.writes(args): // release 1 ran PFCOUNT, or SORT without STORE, though Redis does not
		return errReadOnlyScript
	}
	if problem := spec.Permit(h.call.User, args); problem != "" {
		return problem
	}
	h.keys = spec.AppendKeys(h.keys[:0], h.db, args)
	if h.call.Database != nil {
		return ""
	}
	for _, key := range h.keys {
		if !h.slots[key.Slot()] {
			return fmt.Sprintf("ERR Script attempted to access key '%s', which is not in the slot of a declared key: "+
				"pass it in KEYS, or give it the {hash tag} of one", resp.Excerpt(key.Name, 128))
		}
	}
	return ""
}

// Permits asks only what the user may do, and not whether this script can.
func (h *scriptHost) Permits(args [][]byte) (known, permitted bool) {
	spec := OfLine(args)
	if spec == nil {
		return false, false
	}
	// The check reads the arguments, so those that are missing stand as empty ones.
	for len(args) < max(spec.Arity, -spec.Arity) {
		args = append(slices.Clip(args), nil)
	}
	return true, spec.Permit(h.call.User, args) == ""
}

func (h *scriptHost) Call(args [][]byte, resp3 bool) (reply []byte, kept int) {
	spec := OfLine(args)
	if problem := h.admit(spec, args); problem != "" {
		return resp.AppendError(h.reply[:0], problem), 0
	}
	h.inner = Call{Args: args, DB: h.db, RESP3: resp3, Reply: h.reply[:0], MaxReply: h.call.Scripts.MaxBytes(), inScript: true}
	if run := keylessOf(spec); run != nil {
		run(h, &h.inner)
		if spec.Kind == Broadcast {
			kept = len(args[1]) + len(args[2]) + keptOverhead
		}
	} else {
		kept = h.runOnData(spec)
	}
	h.reply = h.inner.Reply
	if h.inner.Overflowed {
		return nil, kept
	}
	return h.reply, kept
}

// runOnData runs h.inner, and returns how many bytes it has added to the pending writes.
func (h *scriptHost) runOnData(spec *Spec) (kept int) {
	h.entries = h.entries[:0]
	for _, key := range h.keys {
		e := h.call.Other(key)
		e.weighed = e.weight()
		h.entries = append(h.entries, e)
	}
	h.inner.Entries = h.entries
	h.call.nest(spec, &h.inner)
	for _, e := range h.entries {
		kept += e.growth()
	}
	for _, m := range slices.Concat(h.inner.Events, h.inner.Published) {
		kept += len(m.Channel) + len(m.Payload) + keptOverhead
	}
	return kept
}

func (e *Entry) weight() weight { return weight{e.Delta.Size(), len(e.Changed)} }

// growth returns how many more bytes the entry's changes take than when it was last weighed.
// It weighs it anew, so a key that a command names twice counts once.
func (e *Entry) growth() int {
	before := e.weighed
	now := e.weight()
	e.weighed = now
	grown := now.deltaBytes - before.deltaBytes
	for _, element := range e.Changed[min(before.elements, now.elements):] {
		grown += element.Size() + keptOverhead
	}
	return grown
}

func pingInScript(c *Call) {
	switch len(c.Args) {
	case 1:
		c.Reply = resp.AppendStatus(c.Reply, "PONG")
	case 2:
		c.reply().bulk(c.Args[1])
	default:
		c.reply().wrongArity("ping")
	}
}

// time gives the instant at which all of the script's commands run.
func (h *scriptHost) time(c *Call) {
	now := h.call.Now
	c.Reply = resp.AppendStrings(c.Reply, strconv.FormatInt(now/1000, 10), strconv.FormatInt(now%1000*1000, 10))
}

func (h *scriptHost) selectDB(c *Call) {
	db, problem := ParseDB(c.Args[1])
	if problem != "" {
		c.fail(problem)
		return
	}
	h.db = db
	c.reply().ok()
}

// publish cannot count the receivers: the message leaves once the changes are stored.
func (h *scriptHost) publish(c *Call, shard bool) {
	h.call.Published = append(h.call.Published, Message{Channel: c.Args[1], Payload: c.Args[2], Shard: shard})
	c.reply().integer(0)
}
