package repair

import (
	"context"
	"slices"

	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/merkle"
	"dynonode/storage"
)

// fetchBytes is the size at which an answer stops taking more records.
const fetchBytes = 256 << 10

// largeKey is a key whose elements a parcel leaves out, to be compared by themselves.
type largeKey struct {
	key     record.Key
	highest record.Stamp
}

func (l largeKey) append(b []byte) []byte { return l.highest.Append(l.key.Append(b)) }

func readLargeKey(r *wire.Reader) largeKey { return largeKey{record.ReadKey(r), record.ReadStamp(r)} }

// parcel gathers the answer to a fetch.
type parcel struct {
	deltas   []byte
	large    []largeKey
	elements []record.Element // when the scope is a key
	bytes    int
	count    uint64
	// next is where to resume, once the parcel is full.
	next, last record.Position
	full       bool
}

// admits reports whether there is room. What is at one position stays together.
func (p *parcel) admits(pos record.Position) bool {
	if p.bytes+len(p.deltas) >= fetchBytes && pos != p.last {
		p.next, p.full = pos, true
		return false
	}
	p.last = pos
	p.count++
	return true
}

func (p *parcel) addKey(f *storage.Found) bool {
	if p.admits(f.Key.Pos) {
		if p.deltas = f.Delta().Append(p.deltas); f.Elements.Large() {
			p.large = append(p.large, largeKey{f.Key.Clone(), f.Record.Highest()})
		}
	}
	return !p.full
}

func (p *parcel) addElement(hash uint64, e record.Element) bool {
	if p.admits(record.Position(hash)) {
		p.elements, p.bytes = append(p.elements, e.Clone()), p.bytes+e.Size()
	}
	return !p.full
}

func (s *Service) answerFetch(_ context.Context, _ uint32, sc scope, in *wire.Reader) ([]byte, error) {
	whole, from, ranges := in.Bool(), record.Position(in.Uint64()), wire.ReadList(in, merkle.ReadRange)
	var p parcel
	done := 0
	for _, r := range ranges {
		if err := s.pack(&p, r, sc, from); err != nil {
			return nil, err
		}
		if whole && sc.key == nil && slices.Contains(s.cfg.Store.Damage(), r.First) {
			return nil, storage.ErrDamaged
		}
		if p.full {
			break
		}
		done, from = done+1, 0
	}
	if sc.key != nil {
		// The key's own cells are read last, so that its shape is as new as any element.
		_, err := s.cfg.Store.Read(func(r *storage.Reader) {
			p.deltas = record.Delta{Key: *sc.key, Record: r.Get(*sc.key).Record, Elements: p.elements}.Append(nil)
		})
		if err != nil {
			return nil, err
		}
	}
	answer := wire.AppendUvarint(wire.AppendUint64(wire.AppendCount(nil, done), uint64(p.next)), p.count)
	return wire.AppendList(wire.AppendBytes(answer, p.deltas), p.large, largeKey.append), nil
}

// pack adds what is in r, from a position on, until p is full.
func (s *Service) pack(p *parcel, r merkle.Range, sc scope, from record.Position) (err error) {
	if sc.key != nil {
		return s.cfg.Store.ScanElements(*sc.key, uint64(max(r.First, from)), uint64(r.Last()), p.addElement)
	}
	for slot := range r.Slots(sc.slots) {
		span := storage.SlotSpan(slot)
		span.First, span.Last = max(span.First, r.First, from), min(span.Last, r.Last())
		if span.First > span.Last {
			continue
		}
		if r.WholeSlots() {
			if p.deltas, err = s.appendFlushes(p.deltas, slot); err != nil {
				return err
			}
		}
		if err := s.cfg.Store.Scan(span, p.addKey); err != nil || p.full {
			return err
		}
	}
	return nil
}
