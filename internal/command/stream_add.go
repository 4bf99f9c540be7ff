package command

import (
	"bytes"

	"dynonode/internal/record"
	"dynonode/internal/resp"
)

// This file has the commands that move a stream's marks: XADD, XDEL and XSETID.

// wantedID is XADD's id, of which either the sequence number or both parts may be open.
type wantedID struct {
	streamID
	anyMS, anySeq bool
}

func (p streamParser) wantedID(arg []byte) (w wantedID, ok bool) {
	if string(arg) == "*" {
		return wantedID{streamID{ms: uint64(max(p.now, 0))}, true, true}, true
	}
	if ms, open := bytes.CutSuffix(arg, []byte("-*")); open && !bytes.Contains(ms, []byte("-")) {
		arg = ms
		w.anySeq = true
	}
	w.streamID, ok = p.id(arg)
	return w, ok
}

// grant returns the id of the entry after last, or answers that w cannot be had.
func (w wantedID) grant(c *Call, last streamID) (streamID, bool) {
	id := w.streamID
	left := last != maxID
	if w.anySeq && left {
		id, left = c.Site.generate(last, w.ms)
	}
	switch {
	case !left:
		return id, c.refuse("ERR The stream has exhausted the last possible ID, unable to add more items")
	case !last.less(id) || !w.anyMS && id.ms != w.ms:
		return id, c.refuse("ERR The ID specified in XADD is equal or smaller than the target stream top item")
	}
	return id, true
}

func xadd(c *Call) {
	var wanted wantedID
	t, rest, ok := streamArgs(c).trimOptions(true)
	if ok && len(rest) > 0 {
		wanted, ok = streamArgs(c).wantedID(rest[0])
	}
	switch e := c.Entries[0]; {
	case !ok || !streamArgs(c).trimFits(t, true):
	case len(rest) < 3 || len(rest)%2 == 0:
		c.reply().wrongArity("xadd")
	case wanted == wantedID{}:
		c.fail("ERR The ID specified in XADD must be greater than 0-0")
	case !c.holds(e, record.Stream):
	case t.noCreate && !e.exists():
		c.reply().null()
	default:
		if id, ok := wanted.grant(c, streamOf(e).marks().last); ok {
			editStream(c, e).raiseMarks(streamMarks{last: id, added: 1})
			editStream(c, e).add(id, rest[1:])
			editStream(c, e).trim(t)
			streamReply(c).id(id)
		}
	}
}

func xdel(c *Call) {
	e := c.Entries[0]
	if !e.exists() {
		c.reply().integer(0)
		return
	}
	if !c.holds(e, record.Stream) {
		return
	}
	ids, ok := streamArgs(c).ids(c.Args[2:])
	if !ok {
		return
	}
	var removed int64
	for _, id := range ids {
		for _, entry := range streamOf(e).entriesWithID(id) {
			s := editStream(c, e)
			s.passFetched()
			s.raiseMarks(streamMarks{last: id, deleted: id})
			s.removeElement(record.StreamEntry, entry.name)
			removed++
		}
	}
	c.reply().integer(removed)
}

// setIDOptions leaves added unknown, and deleted at minID, unless they are given.
func (p streamParser) setIDOptions() (m streamMarks, ok bool) {
	m.added = unknown
	m.last, ok = p.id(p.args[2])
	for rest := p.args[3:]; ok && len(rest) > 0; rest = rest[2:] {
		switch more := len(rest) > 1; {
		case more && resp.Is(rest[0], "entriesadded"):
			m.added, ok = p.notNegative(rest[1], "ERR entries_added must be positive")
		case more && resp.Is(rest[0], "maxdeletedid"):
			m.deleted, ok = p.id(rest[1])
			if ok && m.last.less(m.deleted) {
				ok = p.refuse("ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id")
			}
		default:
			return m, p.refuse(SyntaxError)
		}
	}
	return m, ok
}

func xsetID(c *Call) {
	e := c.Entries[0]
	switch m, ok := streamArgs(c).setIDOptions(); {
	case !ok || !holdsExistingStream(c, e):
	case streamOf(e).hasEntryIn(idsAfter(m.last)):
		c.fail("ERR The ID specified in XSETID is smaller than the target stream top item")
	case m.added != unknown && m.added < streamOf(e).length():
		c.fail("ERR The entries_added specified in XSETID is smaller than the target stream length")
	default:
		old := streamOf(e).marks()
		if m.added == unknown {
			m.added = old.added
		}
		if m.deleted == minID {
			m.deleted = old.deleted
		}
		editStream(c, e).putElement(record.Stream, nil, m.append(nil))
		c.reply().ok()
	}
}

func holdsExistingStream(c *Call, e *Entry) bool {
	return c.holds(e, record.Stream) && (e.exists() || c.refuse(errNoSuchKey))
}
