package command

import (
	"bytes"
	"encoding/binary"
	"slices"

	"dynonode/internal/collection"
	"dynonode/internal/record"
)

// A list element's name is its position, and the list is its elements in the byte order
// of their names. A position is one or more steps, each made by one command:
//
//	right: 1, then the stamp (16 bytes) and the item's number in the command (4 bytes)
//	left:  0, then the same with every bit flipped
//
// A command's stamp is above all that the key has seen, so its left step sorts before
// every earlier step, and its right step after. A push is therefore one step, and need
// not even read the list. No position is made twice, and pushes made apart merge in the
// order of their stamps.
const (
	listStepBytes = 21
	// listMaxPosition stays well below the length at which a collection cuts a name
	// short, and so loses its order.
	listMaxPosition = 4 << 10
)

// listEnd is an end of a list, and so a direction.
type listEnd bool

const (
	listLeft  listEnd = false
	listRight listEnd = true
)

// listStep returns the step of a command's n'th item towards end.
func listStep(end listEnd, stamp record.Stamp, n int) []byte {
	step := stamp.Append(append(make([]byte, 0, listStepBytes), 1))
	step = binary.BigEndian.AppendUint32(step, uint32(n))
	if end == listLeft {
		for i := range step {
			step[i] = ^step[i]
		}
		step[0] = 0
	}
	return step
}

// listBetween returns a new position between two older ones, low and high. It is at
// most a step longer than low, and a run of insertions on one side of the same item
// does not make it longer still.
func listBetween(low, high []byte, stamp record.Stamp) []byte {
	if bytes.HasPrefix(high, low) {
		return slices.Concat(low, listStep(listLeft, stamp, 0))
	}
	// Whatever begins with the steps of low up to the first that differs is below high.
	keep := listStepBytes
	for keep < len(low) && bytes.HasPrefix(high, low[:keep]) {
		keep += listStepBytes
	}
	return slices.Concat(low[:min(keep, len(low))], listStep(listRight, stamp, 0))
}

// listItem is an element of a list. Both parts are borrowed.
type listItem struct{ position, value []byte }

// listEditor changes a key that is absent or a list.
type listEditor struct{ editor }

func editList(c *Call, e *Entry) listEditor { return listEditor{c.edit(e)} }

// push adds values, one after the other, at an end of an absent key or a list. A
// command may push to each end of a key once. The values must not be borrowed.
func (l listEditor) push(end listEnd, values [][]byte) {
	for n, value := range values {
		l.put(record.List, listStep(end, *l.stamp, n), value)
	}
}

// pop removes the items that have just been read from an end, as the command's last change.
func (l listEditor) pop(end listEnd, items []listItem) {
	if len(items) <= 1 { // a tombstone is quicker than a cut
		l.removeItems(items)
		return
	}
	last := collection.Place{Name: items[len(items)-1].position}
	var keep []byte
	l.walk(&last, end == listRight, func(p collection.Place) bool {
		if !bytes.Equal(p.Name, last.Name) {
			keep = bytes.Clone(p.Name)
		}
		return keep == nil
	})
	l.removeUpTo(record.List, end == listRight, len(items), keep)
}

func (l listEditor) removeItems(items []listItem) {
	for _, item := range items {
		l.remove(bytes.Clone(item.position))
	}
}

// list reads a key that is absent or a list.
type list struct{ *Entry }

func listOf(e *Entry) list { return list{e} }

// visit goes through the items from an end inwards, after skipping some without reading
// their values, until visit returns false.
func (l list) visit(from listEnd, skip int64, visit func(listItem) bool) {
	l.walkPast(skip, from == listRight, func(place collection.Place) bool {
		el, ok := l.element(place.Name)
		return !ok || visit(listItem{place.Name, el.Cells.Head.Value})
	})
}

// items returns up to count of the items from an end inwards, after skipping some.
func (l list) items(from listEnd, skip, count int64) []listItem {
	count = min(count, int64(l.size()))
	if count <= 0 {
		return nil
	}
	items := make([]listItem, 0, count)
	l.visit(from, skip, func(item listItem) bool {
		items = append(items, item)
		return int64(len(items)) < count
	})
	if len(items) == 0 { // a blocking pop must not find a list that exists, and then nothing in it
		l.Elements.ForbidDrift()
	}
	return items
}

// itemsIn returns the items in a client's range, which it reaches from the nearer end.
func (l list) itemsIn(start, stop int64) []listItem {
	before, within, after := l.rankSpan(start, stop)
	if before <= after {
		return l.items(listLeft, before, within)
	}
	items := l.items(listRight, after, within)
	slices.Reverse(items)
	return items
}

func replyListItems(r replier, items []listItem) {
	r.array(len(items))
	for _, item := range items {
		r.bulk(item.value)
	}
}

// replyListItem answers with the one item, or null if there is none.
func replyListItem(r replier, items []listItem) {
	if len(items) == 0 {
		r.null()
		return
	}
	r.bulk(items[0].value)
}
