package coordinator

import (
	"bytes"

	"dynonode/internal/command"
	"dynonode/internal/record"
	"dynonode/storage"
)

var errDamaged = declined(storage.ErrDamaged)

// item is one key of a batch.
type item struct {
	key record.Key
	command.Entry
	digest record.Digest // of the local record
	// differs means that the replicas did not agree. Record is then their merge.
	differs bool
	// declined keeps every request on the key from running here, and so in order.
	declined *Error
	twin     *item // another key at the same position
}

// batch is the requests of a round and the state of their keys.
type batch struct {
	requests []*Request
	items    []item // each key once
	byPos    map[record.Position]*item
	uses     []*item // for each key of each request in turn
}

func newBatch(requests []*Request) *batch {
	keys := 0
	for _, r := range requests {
		keys += len(r.keys)
	}
	b := &batch{
		requests: requests, items: make([]item, 0, keys), uses: make([]*item, 0, keys),
		byPos: make(map[record.Position]*item, keys),
	}
	for _, r := range requests {
		for _, key := range r.keys {
			it := b.find(key)
			if it == nil {
				b.items = append(b.items, item{key: key, twin: b.byPos[key.Pos]})
				it = &b.items[len(b.items)-1]
				b.byPos[key.Pos] = it
			}
			b.uses = append(b.uses, it)
		}
	}
	return b
}

func (b *batch) find(key record.Key) *item {
	it := b.byPos[key.Pos]
	for it != nil && !bytes.Equal(it.key.Name, key.Name) {
		it = it.twin
	}
	return it
}

// load reads the local records.
func (b *batch) load(r *storage.Reader) {
	for i := range b.items {
		it := &b.items[i]
		found := r.Get(it.key)
		if it.Record, it.digest = found.Keep(), found.Digest(); found.Damaged {
			it.declined = errDamaged
		}
	}
}

func (b *batch) digests() []keyDigest {
	digests := make([]keyDigest, len(b.items))
	for i := range b.items {
		digests[i] = keyDigest{b.items[i].key, b.items[i].digest}
	}
	return digests
}

// absorb merges what a replica had instead.
func (b *batch) absorb(differences []difference) {
	for _, d := range differences {
		it := &b.items[d.key]
		it.Record, it.differs = record.Merge(it.Record, d.record), true
	}
}

// each calls visit for each request that may run, with the items of its keys.
func (b *batch) each(visit func(*Request, []*item)) {
	uses := b.uses
	for _, r := range b.requests {
		items := uses[:len(r.keys)]
		uses = uses[len(r.keys):]
		for _, it := range items {
			if r.Err == nil {
				r.Err = it.declined
			}
		}
		if r.Err == nil {
			visit(r, items)
		}
	}
}

func setEntries(call *command.Call, items []*item) {
	call.Entries = call.Entries[:0]
	for _, it := range items {
		call.Entries = append(call.Entries, &it.Entry)
	}
}

// answer runs requests that are all reads.
func (b *batch) answer(call *command.Call) {
	b.each(func(r *Request, items []*item) {
		setEntries(call, items)
		r.run(call)
	})
}

// deltas returns what must be stored for the batch's state to be on a quorum.
func (b *batch) deltas() (deltas []record.Delta) {
	for i := range b.items {
		it := &b.items[i]
		change := it.Delta
		if it.differs {
			change = it.Record
		}
		if !change.IsZero() {
			if deltas == nil {
				deltas = make([]record.Delta, 0, len(b.items)-i)
			}
			deltas = append(deltas, record.Delta{Key: it.key, Record: change})
		}
	}
	return deltas
}
