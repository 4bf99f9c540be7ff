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

// fetchAnswer is some of the records of the ranges that were asked for.
type fetchAnswer struct {
	// rangesDone of the ranges are complete. next is where to resume in the one after them.
	rangesDone uint64
	next       record.Position
	count      uint64 // of keys or elements
	deltas     []byte
	large      []largeKey
}

// largeKey is a key whose elements an answer leaves out, to be compared by themselves.
type largeKey struct {
	key     record.Key
	highest record.Stamp
}

func (a *fetchAnswer) encode() []byte {
	b := wire.AppendUvarint(nil, a.rangesDone)
	b = wire.AppendUint64(b, uint64(a.next))
	b = wire.AppendUvarint(b, a.count)
	b = wire.AppendBytes(b, a.deltas)
	return wire.AppendList(b, a.large, func(l largeKey, b []byte) []byte { return l.highest.Append(l.key.Append(b)) })
}

func readFetchAnswer(in *wire.Reader) fetchAnswer {
	return fetchAnswer{
		rangesDone: in.Uvarint(),
		next:       record.Position(in.Uint64()),
		count:      in.Uvarint(),
		deltas:     in.Bytes(),
		large:      wire.ReadList(in, func(in *wire.Reader) largeKey { return largeKey{record.ReadKey(in), record.ReadStamp(in)} }),
	}
}

// advances reports whether a fits a question about so many ranges from a position on, and gets further.
// Otherwise a faulty peer could keep a pull going for ever.
func (a *fetchAnswer) advances(ranges int, from record.Position) bool {
	return a.rangesDone <= uint64(ranges) && (a.rangesDone > 0 || a.next > from)
}

// answerBuilder gathers records until they fill an answer.
type answerBuilder struct {
	fetchAnswer
	elements     []record.Element // when the scope is a key
	elementBytes int
	last         record.Position
	full         bool
}

// admit counts a record at pos, if there is room. The records at one position stay together, since a
// fetch can resume only at a position.
func (b *answerBuilder) admit(pos record.Position) bool {
	if b.elementBytes+len(b.deltas) >= fetchBytes && pos != b.last {
		b.next = pos
		b.full = true
		return false
	}
	b.last = pos
	b.count++
	return true
}

func (b *answerBuilder) addKey(f *storage.Found) (more bool) {
	if !b.admit(f.Key.Pos) {
		return false
	}
	b.deltas = f.Delta().Append(b.deltas)
	if f.Elements.Large() {
		b.large = append(b.large, largeKey{f.Key.Clone(), f.Record.Highest()})
	}
	return true
}

func (b *answerBuilder) addElement(hash uint64, e record.Element) (more bool) {
	if !b.admit(record.Position(hash)) {
		return false
	}
	b.elements = append(b.elements, e.Clone())
	b.elementBytes += e.Size()
	return true
}

func (s *Service) answerFetch(_ context.Context, _ uint32, sc scope, in *wire.Reader) ([]byte, error) {
	whole := in.Bool()
	from := record.Position(in.Uint64())
	onePosition := whole && sc.key == nil // see fetchAt
	if !onePosition && s.hasLostAKey(sc) {
		return nil, storage.ErrDamaged
	}
	var b answerBuilder
	for _, r := range wire.ReadList(in, merkle.ReadRange) {
		if onePosition && slices.Contains(s.cfg.Store.Damage(), r.First) {
			return nil, storage.ErrDamaged
		}
		if err := s.gather(&b, r, sc, from); err != nil {
			return nil, err
		}
		if b.full {
			break
		}
		b.rangesDone++
		from = 0
	}
	if sc.key != nil {
		// The key's own cells are read last, so that its shape is as new as any element.
		_, err := s.cfg.Store.Read(func(r *storage.Reader) {
			b.deltas = record.Delta{Key: *sc.key, Record: r.Get(*sc.key).Record, Elements: b.elements}.Append(nil)
		})
		if err != nil {
			return nil, err
		}
	}
	return b.encode(), nil
}

// gather adds what is in r, from a position on, until b is full.
func (s *Service) gather(b *answerBuilder, r merkle.Range, sc scope, from record.Position) (err error) {
	if sc.key != nil {
		return s.cfg.Store.ScanElements(*sc.key, uint64(max(r.First, from)), uint64(r.Last()), b.addElement)
	}
	for slot := range r.Slots(sc.slots) {
		span := storage.SlotSpan(slot)
		span.First = max(span.First, r.First, from)
		span.Last = min(span.Last, r.Last())
		if span.First > span.Last {
			continue
		}
		if r.WholeSlots() {
			b.deltas, err = s.appendFlushes(b.deltas, slot)
			if err != nil {
				return err
			}
		}
		if err := s.cfg.Store.Scan(span, b.addKey); err != nil || b.full {
			return err
		}
	}
	return nil
}
