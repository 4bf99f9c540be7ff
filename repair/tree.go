package repair

import (
	"hash/crc32"

	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/merkle"
	"dynonode/ring"
	"dynonode/storage"
)

// source shows a store to package merkle.
type source struct{ store *storage.Store }

// scope is what two replicas compare: some slots, or the elements of one key.
type scope struct {
	slots *ring.SlotSet
	key   *record.Key
	// routine marks anti-entropy. The other side refuses it while it is purging: see NoteSweep. It
	// answers with what is left where it has lost data: see serve.
	routine bool
}

// The first byte of a scope is its kind. Release 1 takes any but 0 for a key, and expects nothing after the key.
// So the kind is the only place for a key's routine flag.
//
//	kindSlots       the slots, the routine flag
//	kindKey         the key
//	kindRoutineKey  the key
const (
	kindSlots      = 0
	kindKey        = 1
	kindRoutineKey = 2
)

// within returns the scope of a key's elements, whose buckets stand for slots.
func within(key record.Key, routine bool) scope {
	return scope{slots: ring.AllSlots(), key: &key, routine: routine}
}

func (sc scope) append(b []byte) []byte {
	switch {
	case sc.key == nil:
		b = sc.slots.Append(append(b, kindSlots))
		return wire.AppendBool(b, sc.routine)
	case sc.routine:
		return sc.key.Append(append(b, kindRoutineKey))
	default:
		return sc.key.Append(append(b, kindKey))
	}
}

func readScope(r *wire.Reader) scope {
	kind := r.Byte()
	if kind == kindSlots {
		return scope{slots: ring.ReadSlotSet(r), routine: r.Bool()}
	}
	return within(record.ReadKey(r), kind == kindRoutineKey)
}

func (sc scope) tree(store *storage.Store) merkle.Tree {
	if sc.key != nil {
		return merkle.Tree{Source: elementSource{store, *sc.key}, Slots: sc.slots}
	}
	return merkle.Tree{Source: source{store}, Slots: sc.slots}
}

func (s source) Slots(r merkle.Range, among *ring.SlotSet, visit func(ring.Slot, record.Digest)) error {
	_, err := s.store.Read(func(reader *storage.Reader) {
		for slot := range r.Slots(among) {
			visit(slot, reader.SlotDigest(slot))
		}
	})
	return err
}

func (s source) Leaves(r merkle.Range, visit func(merkle.Leaf)) error {
	return s.store.Scan(storage.Span{First: r.First, Last: r.Last()}, func(f *storage.Found) bool {
		visit(merkle.Leaf{
			Pos: f.Key.Pos, Name: uint16(crc32.ChecksumIEEE(f.Key.Name)), Digest: f.Digest(),
			Replaced: f.Record.Head.Stamp.Time, Highest: f.Highest(),
		})
		return true
	})
}

// elementSource shows the elements of one key to package merkle.
type elementSource struct {
	store *storage.Store
	key   record.Key
}

func (s elementSource) Slots(r merkle.Range, _ *ring.SlotSet, visit func(ring.Slot, record.Digest)) error {
	return s.store.ElementDigests(s.key, r.First.Slot(), r.Last().Slot(), visit)
}

func (s elementSource) Leaves(r merkle.Range, visit func(merkle.Leaf)) error {
	return s.store.ScanElements(s.key, uint64(r.First), uint64(r.Last()), func(hash uint64, e record.Element) bool {
		visit(elementLeaf(hash, e))
		return true
	})
}

// elementLeaf goes by the firm head. A loose score has not replaced the older cells, so they must still be fetched.
func elementLeaf(hash uint64, e record.Element) merkle.Leaf {
	return merkle.Leaf{
		Pos: record.Position(hash), Name: uint16(crc32.Update(uint32(e.Type), crc32.IEEETable, e.Name)), Digest: e.Digest(),
		Replaced: e.Cells.Head.Firm().Stamp.Time, Highest: e.Cells.Highest().Time,
	}
}
