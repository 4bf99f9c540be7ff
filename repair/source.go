package repair

import (
	"hash/crc32"

	"dynonode/internal/record"
	"dynonode/merkle"
	"dynonode/ring"
	"dynonode/storage"
)

// source shows a store to package merkle.
type source struct{ store *storage.Store }

func (s *Service) tree(slots *ring.SlotSet) merkle.Tree {
	return merkle.Tree{Source: source{s.cfg.Store}, Slots: slots}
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
