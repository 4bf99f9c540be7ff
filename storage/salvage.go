package storage

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sync"

	"dynonode/internal/disk"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/ring"
	"dynonode/storage/engine"
)

// An engine cannot be written around a page that it cannot read. So a salvage copies all that can be read,
// slot by slot, into a new data file, which then takes the place of the old one.
//
// A slot's stored digest tells whether the copy is whole. If it is not, or if the digest is lost too, the slot
// keeps the records that were found and is marked as lost: see damage.go. The log is not touched, and
// applies to the new file as it did to the old. A crash at any point leaves one file or the other.

const (
	salvageSuffix  = ".salvage" // the new file, until it is complete
	replacedSuffix = ".replaced"
	// salvageBytes bounds one update of the new file, as flushRows does.
	salvageBytes = 16 << 20
)

// errNothingLeft reports that the root of the data file is damaged, so that no slot can be found.
var errNothingLeft = errors.New("nothing can be salvaged")

// salvage replaces the data file, which must not be open. It gives up when stop is closed.
func salvage(cfg Config, damage error, stop <-chan struct{}) error {
	from, err := engine.Open(cfg.engineConfig(), engine.ReadOnly)
	if errors.As(err, new(*disk.Damage)) {
		return errNothingLeft
	}
	if err != nil {
		return err
	}
	closeOld := sync.OnceValue(from.Close)
	defer closeOld() //nolint:errcheck // it was only read
	meta, err := readMeta(from)
	if err != nil {
		return err
	}
	cfg.Logger.Error("the data file is damaged: this node copies what it can read to a new one, and serves through other replicas meanwhile",
		"file", cfg.DataFile, "damage", causeOf(damage))

	path, err := filepath.EvalSymlinks(cfg.DataFile)
	if err != nil {
		return err
	}
	target := cfg
	target.DataFile = path + salvageSuffix
	if err := os.RemoveAll(target.DataFile); err != nil {
		return err
	}
	to, err := engine.Open(target.engineConfig(), engine.ReadWrite)
	if err != nil {
		return errors.Join(err, os.RemoveAll(target.DataFile))
	}
	c := &salvager{from: from, to: to}
	if err := errors.Join(c.copyAll(meta, stop), to.Close()); err != nil {
		return errors.Join(err, os.RemoveAll(target.DataFile))
	}
	_ = closeOld()
	if err := replace(path); err != nil {
		return err
	}
	if len(c.lost) == 0 {
		cfg.Logger.Info("the data file has been salvaged, and nothing was lost", "file", cfg.DataFile)
		return nil
	}
	cfg.Logger.Error("the data file has been salvaged, but some slots have lost data: they do not answer or count in a quorum until they have refilled from their replicas",
		"file", cfg.DataFile, "slots", len(c.lost), "first", c.lost[0], "last", c.lost[len(c.lost)-1])
	return nil
}

func causeOf(err error) error {
	if damage, ok := errors.AsType[*disk.Damage](err); ok {
		return damage.Cause
	}
	return err
}

// metaRows is the values of the meta table.
type metaRows struct{ state, newest []byte }

func readMeta(from engine.Engine) (metaRows, error) {
	view := from.Snapshot()
	meta := metaRows{
		state:  bytes.Clone(view.Table(engine.Meta).Get(stateKey).Value),
		newest: bytes.Clone(view.Table(engine.Meta).Get(newestKey).Value),
	}
	if err := view.Close(); err != nil && !errors.As(err, new(*disk.Damage)) {
		return meta, err
	}
	if !engine.Intact(stateKey, meta.state) || !engine.Intact(newestKey, meta.newest) {
		return meta, errNothingLeft
	}
	return meta, nil
}

// replace puts the salvaged copy in the place of path. A directory cannot be renamed over another, so that
// takes two steps, and finishReplacement takes the second after a crash.
func replace(path string) error {
	dir, err := disk.OpenOS(filepath.Dir(path))
	if err != nil {
		return err
	}
	name := filepath.Base(path)
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return dir.Rename(name+salvageSuffix, name)
	}
	if err := dir.Rename(name, name+replacedSuffix); err != nil {
		return err
	}
	return finishReplacement(path)
}

func finishReplacement(path string) error {
	path, err := followLinks(path)
	if err != nil {
		return err
	}
	if _, err := os.Stat(path + replacedSuffix); err != nil {
		return nil
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		dir, err := disk.OpenOS(filepath.Dir(path))
		if err != nil {
			return err
		}
		if err := dir.Rename(filepath.Base(path)+salvageSuffix, filepath.Base(path)); err != nil {
			return err
		}
	}
	return os.RemoveAll(path + replacedSuffix)
}

// followLinks returns where path leads if it is a symbolic link. Unlike filepath.EvalSymlinks
// it works if nothing is there, as between the two steps of replace.
func followLinks(path string) (string, error) {
	const maxLinks = 40 // as in Linux
	for range maxLinks {
		target, err := os.Readlink(path)
		if err != nil {
			return path, nil //nolint:nilerr // it is no link, and opening it reports anything else
		}
		if !filepath.IsAbs(target) {
			dir, err := filepath.EvalSymlinks(filepath.Dir(path))
			if err != nil {
				return "", err
			}
			target = filepath.Join(dir, target)
		}
		path = filepath.Clean(target)
	}
	return "", fmt.Errorf("%s: too many levels of symbolic links", path)
}

// salvager copies one engine to another.
type salvager struct {
	from, to engine.Engine
	decoder  Reader
	lost     []ring.Slot

	pending      []func(engine.Changes) error // the next update
	pendingBytes int
	// err is a failure that is no damage. It ends the salvage, or a shortage would be taken for lost data.
	err error
}

func (c *salvager) copyAll(meta metaRows, stop <-chan struct{}) error {
	for slot := range ring.Slot(ring.Slots) {
		select {
		case <-stop:
			return errClosed
		default:
		}
		c.copySlot(slot)
		if c.err != nil {
			return c.err
		}
	}
	if len(c.lost) > 0 { // release 1 would take a lost slot for whole
		meta.state = engine.Seal(stateKey, []byte{dataFormat}, meta.state[engine.SealSize+1:])
	}
	c.set(engine.Meta, stateKey, meta.state)
	c.set(engine.Meta, newestKey, meta.newest)
	c.commit()
	if c.err != nil {
		return c.err
	}
	return c.to.Sync()
}

// read gives work a view of its own, since a view that has failed finds nothing more. It reports whether that was sound.
func (c *salvager) read(work func(engine.Snapshot)) (sound bool) {
	view := c.from.Snapshot()
	work(view)
	err := view.Close()
	if err != nil && !errors.As(err, new(*disk.Damage)) {
		c.err = cmp.Or(c.err, err)
	}
	return err == nil
}

func (c *salvager) copySlot(slot ring.Slot) {
	st, known := c.readState(slot)
	storedDigest := st.digest
	st.digest = record.Digest{}
	for i := range st.dbs {
		d := &st.dbs[i]
		d.count = Count{}
		st.digest = st.digest.Add(record.FlushDigest(record.PositionAt(slot, d.db, 0), d.cleared))
	}
	highest := st.highest
	if !known || len(st.dbs) > 0 {
		c.copyRows(slot, live, st)
		c.copyRows(slot, dead, st)
	}

	if !known {
		highest = math.MaxUint64 // a lost stamp can be of any time
	}
	if !known || st.digest != storedDigest {
		c.lost = append(c.lost, slot)
		st.lose(wholeSlot(slot), highest)
	}
	if encoded := st.append(nil); !bytes.Equal(encoded, new(slotState).append(nil)) {
		c.set(engine.Slots, slot.Append(nil), engine.Seal(slot.Append(nil), encoded))
	}
}

// readState returns an empty state for a slot that has none, and for one whose state is not known.
func (c *salvager) readState(slot ring.Slot) (st *slotState, known bool) {
	var value []byte
	sound := c.read(func(view engine.Snapshot) { value = bytes.Clone(view.Table(engine.Slots).Get(slot.Append(nil)).Value) })
	if value == nil {
		return new(slotState), sound
	}
	in := engine.Unseal(slot.Append(nil), value)
	st = readSlotState(in)
	if in.Close() != nil {
		return new(slotState), false
	}
	return st, true
}

// copyRows copies a slot's part of a key table. If it meets damage, it goes on from the other end.
func (c *salvager) copyRows(slot ring.Slot, t keyTable, st *slotState) {
	span := SlotSpan(slot)
	// The keys that are yet to be copied lie between these.
	low := wire.AppendUint64(nil, uint64(span.First))
	high := append(wire.AppendUint64(nil, uint64(span.Last)), 0xff)
	scan := func(reached *[]byte, reverse bool) (sound bool) {
		return c.read(func(view engine.Snapshot) {
			next := view.Table(engine.Table(t)).From(*reached, reverse)
			for w := next(); c.err == nil && bytes.Compare(low, w.Key) < 0 && bytes.Compare(w.Key, high) < 0; w = next() {
				*reached = bytes.Clone(w.Key)
				c.copyRow(t, w, st)
			}
		})
	}
	if !scan(&low, false) {
		scan(&high, true)
	}
}

// copyRow copies a key and counts it in st, unless some of it is damaged.
func (c *salvager) copyRow(t keyTable, w engine.Row, st *slotState) {
	defer c.decoder.arena.Reset()
	found, ok := c.decoder.decodeRow(w, t)
	if !ok || found.Elements != nil && !c.copyElements(bytes.Clone(w.Key)) {
		return
	}
	c.set(engine.Table(t), w.Key, w.Value)
	st.digest = st.digest.Add(found.Digest())
	st.database(found.Key.Pos.DB()).count.add(found.count(), 1)
	st.highest = max(st.highest, found.Highest())
	st.firstExpiry = earlier(st.firstExpiry, found.firstExpiry())
}

// copyElements copies all of a collection's table, or none of it.
func (c *salvager) copyElements(name []byte) (whole bool) {
	sound := c.read(func(view engine.Snapshot) {
		elements := view.Elements(name)
		if elements == nil {
			return
		}
		var last []byte
		next := elements.From(nil, false)
		for w := next(); w.Key != nil && c.err == nil; w = next() {
			if !engine.Intact(w.Key, w.Value) || bytes.Compare(w.Key, last) <= 0 {
				return
			}
			last = w.Key
			key := bytes.Clone(w.Key)
			value := bytes.Clone(w.Value)
			c.add(len(key)+len(value), func(out engine.Changes) error { return out.SetElement(name, key, value) })
		}
		whole = last != nil
	})
	if whole && sound {
		return true
	}
	c.commit() // Pebble drops only what has been committed
	c.add(0, func(out engine.Changes) error { return out.DropElements(name) })
	return false
}

func (c *salvager) set(t engine.Table, key, value []byte) {
	key = bytes.Clone(key)
	value = bytes.Clone(value)
	c.add(len(key)+len(value), func(out engine.Changes) error { return out.Set(t, key, value) })
}

func (c *salvager) add(size int, change func(engine.Changes) error) {
	c.pending = append(c.pending, change)
	c.pendingBytes += size
	if len(c.pending) >= flushRows || c.pendingBytes >= salvageBytes {
		c.commit()
	}
}

func (c *salvager) commit() {
	if c.err == nil {
		c.err = c.to.Update(func(out engine.Changes) error {
			for _, change := range c.pending {
				if err := change(out); err != nil {
					return err
				}
			}
			return nil
		})
	}
	c.pending = nil
	c.pendingBytes = 0
}
