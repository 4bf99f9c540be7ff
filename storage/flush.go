package storage

import (
	"cmp"

	"dynonode/internal/collection"
	"dynonode/internal/record"
	"dynonode/ring"
	"dynonode/storage/engine"
	"dynonode/storage/memtable"
)

// flushRows is about how many rows go into one update. bbolt holds a page in memory for
// each, and syncs them all at once, which the log's syncs would have to wait for.
const flushRows = 2048

// rowsPerUpdate is flushRows, or fewer under a small quota. bbolt writes an update's pages beside those that
// they replace, which would otherwise make the file several times the quota.
func rowsPerUpdate(quota int64) int {
	const leastRows, quotaPerRow = 128, 16 * 8 << 10 // a sixteenth of the quota, at a page for each row
	if quota == 0 {
		return flushRows
	}
	return int(min(max(quota/quotaPerRow, leastRows), flushRows))
}

// checkpoint is the state of some shards at one instant, on its way into the engine.
type checkpoint struct {
	tables        [shardCount]*memtable.Table
	bytes         int
	rowsPerUpdate int
	weight        weight       // how it changes that of the engine
	slots         []frozenSlot // in order
	badRows       []badRow
	state         []byte
	segment       uint64 // the first log segment that is still needed afterwards
}

type frozenSlot struct {
	slot  ring.Slot
	state []byte // sealed
}

// write goes a few slots at a time, each with its state, and in key order: unsorted
// inserts are quadratic in bbolt. After a failure it can be run again.
func (c *checkpoint) write(e engine.Engine, diskLoad *diskLoad) error {
	for last := false; !last; {
		if diskLoad.isDiskBound() {
			c.fetchNext(e)
		}
		done := 0
		err := e.Update(func(out engine.Changes) error {
			for rows := 0; done < len(c.slots) && rows < c.rowsPerUpdate; done++ {
				n, err := c.writeSlot(out, c.slots[done])
				rows += n
				if err != nil {
					return err
				}
			}
			last = done == len(c.slots)
			if last {
				return out.Set(engine.Meta, stateKey, c.state)
			}
			return nil
		})
		if err != nil {
			return err
		}
		c.slots = c.slots[done:]
	}
	return e.Sync()
}

// fetchNext brings in the pages that the next update will rewrite.
func (c *checkpoint) fetchNext(e engine.Engine) {
	var keys [dead + 1][][]byte
	rows := 0
	for i := 0; i < len(c.slots) && rows < c.rowsPerUpdate; i++ {
		slot := c.slots[i].slot
		for pos, entry := range c.tables[shardOf(slot)].InSlot(slot) {
			key := appendRowKey(nil, record.Key{Pos: pos, Name: entry.Name()})
			keys[entry.Table()] = append(keys[entry.Table()], key)
			if entry.Below() != entry.Table() {
				keys[entry.Below()] = append(keys[entry.Below()], key)
			}
			rows++
		}
	}
	view := e.Snapshot()
	defer view.Close() // the update reports a failure
	view.Fetch(engine.Live, keys[live])
	view.Fetch(engine.Dead, keys[dead])
}

// writeSlot deletes a slot's damaged rows, and writes its changed records and then its state.
func (c *checkpoint) writeSlot(out engine.Changes, s frozenSlot) (rows int, err error) {
	for _, bad := range c.badRows {
		// An earlier checkpoint may have replaced it.
		if bad.slot() == s.slot && !engine.Intact(bad.key, out.Get(engine.Table(bad.table), bad.key)) {
			err = cmp.Or(err, out.Set(engine.Table(bad.table), bad.key, nil))
			if !bad.hidden {
				err = cmp.Or(err, out.DropElements(bad.key))
			}
		}
	}
	var key []byte
	m := c.tables[shardOf(s.slot)]
	for pos, e := range m.InSlot(s.slot) {
		key = appendRowKey(key[:0], record.Key{Pos: pos, Name: e.Name()})
		rows = rows + 1
		if keyTable(e.Below()) != nowhere && e.Below() != e.Table() {
			err = cmp.Or(err, out.Set(engine.Table(e.Below()), key, nil))
		}
		if keyTable(e.Table()) != nowhere {
			err = cmp.Or(err, out.Set(engine.Table(e.Table()), key, rowValue(key, e)))
		}
		layer := m.LayerOf(e)
		if layer != nil && layer.Cleared {
			err = cmp.Or(err, out.DropElements(key))
		}
		if layer != nil {
			layer.Changes(func(w collection.Row) bool {
				rows++
				if w.Value != nil {
					w.Value = engine.Seal(w.Key, w.Value)
				}
				err = cmp.Or(err, out.SetElement(key, w.Key, w.Value))
				return err == nil
			})
		}
	}
	return rows, cmp.Or(err, out.Set(engine.Slots, s.slot.Append(nil), s.state))
}
