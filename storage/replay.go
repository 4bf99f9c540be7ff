package storage

import (
	"cmp"
	"fmt"
	"slices"

	"dynonode/internal/record"
	"dynonode/internal/wire"
)

// replay applies the log at a start. Deltas merge in any order, so it gathers them and
// merges them by position: most of the work is finding their keys in the engine, which is
// several times quicker in order.
type replay struct {
	s      *Store
	deltas []gathered
	bytes  int
	chunk  []byte // that the latest are in
}

type gathered struct {
	pos     record.Position
	encoded []byte
}

// gatheredBytes is about what one costs beside its bytes.
const gatheredBytes = 48

func (p *replay) apply(segment uint64, kind byte, body []byte) error {
	s, in := p.s, wire.NewReader(body)
	switch kind {
	case logDeltas:
		return p.gather(segment, in)
	case logClaim:
		if claim := ReadClaim(in); in.Err() == nil {
			s.raise(claim)
		}
	case logIntents:
		if proposal := ReadProposal(in); in.Err() == nil {
			s.accept(proposal)
		}
	case logPromises:
		if promises := readPromises(in); in.Err() == nil {
			s.adopt(promises)
		}
	default:
		return fmt.Errorf("unknown record kind %d", kind)
	}
	return in.Close()
}

// gather passes over the deltas of sections that have been folded since.
func (p *replay) gather(segment uint64, in *wire.Reader) error {
	for in.More() {
		rest := in.Rest()
		if key := record.ReadDelta(in).Key; segment >= p.s.section(key.Slot()).from {
			p.keep(key.Pos, rest[:len(rest)-len(in.Rest())])
		}
	}
	if in.Err() != nil || p.bytes < p.s.cfg.MemtableBytes {
		return in.Err()
	}
	return p.merge()
}

func (p *replay) keep(pos record.Position, encoded []byte) {
	if len(p.chunk)+len(encoded) > cap(p.chunk) {
		p.chunk = make([]byte, 0, max(len(encoded), min(p.bytes, maxChunk)))
	}
	p.chunk = append(p.chunk, encoded...)
	p.deltas, p.bytes = append(p.deltas, gathered{pos, p.chunk[len(p.chunk)-len(encoded):]}), p.bytes+len(encoded)+gatheredBytes
}

func (p *replay) merge() error {
	p.s.engine.expect(len(p.deltas))
	slices.SortFunc(p.deltas, func(a, b gathered) int { return cmp.Compare(a.pos, b.pos) })
	var deltas []record.Delta
	for run := range slices.Chunk(p.deltas, scanChunk) {
		deltas = deltas[:0]
		for _, d := range run {
			deltas = append(deltas, record.ReadDelta(wire.NewReader(d.encoded)))
		}
		err := p.s.locked(func(r *Reader) error {
			r.mergeAll(deltas, 0)
			return nil
		})
		if err != nil {
			return err
		}
		clear(run)
	}
	*p = replay{s: p.s}
	return nil
}
