package repair

import (
	"sync"

	"dynonode/internal/wire"
	"dynonode/ring"
)

// Progress is how far some pulls have come.
type Progress struct {
	// Done and Total count slots, all of them for each peer that is pulled from.
	Done, Total uint64
	// Fetched counts the keys and elements that were missing or different.
	Fetched uint64
	// Trouble is why the work is held up, if it is.
	Trouble string
}

func (p Progress) append(b []byte) []byte {
	return wire.AppendString(wire.AppendUvarint(wire.AppendUvarint(wire.AppendUvarint(b, p.Done), p.Total), p.Fetched), p.Trouble)
}

func readProgress(in *wire.Reader) Progress {
	return Progress{in.Uvarint(), in.Uvarint(), in.Uvarint(), in.Text()}
}

func (p *Progress) add(other Progress) {
	p.Done, p.Total, p.Fetched = p.Done+other.Done, p.Total+other.Total, p.Fetched+other.Fetched
	if other.Trouble != "" {
		p.Trouble = other.Trouble
	}
}

// gauge is a Progress that others read while the work goes on.
type gauge struct {
	mu       sync.Mutex
	progress Progress
	finished uint64 // pulls
}

func (g *gauge) change(edit func(*Progress)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	edit(&g.progress)
}

func (g *gauge) read() (progress Progress) {
	g.change(func(p *Progress) { progress = *p })
	return progress
}

func (g *gauge) plan(pulls int) {
	g.change(func(p *Progress) { p.Total += uint64(pulls) * ring.Slots })
}

func (g *gauge) stall(why error) { g.change(func(p *Progress) { p.Trouble = why.Error() }) }

func (g *gauge) reach(slot ring.Slot, fetched uint64) {
	g.change(func(p *Progress) {
		p.Done, p.Fetched, p.Trouble = max(p.Done, g.finished*ring.Slots+uint64(slot)), p.Fetched+fetched, ""
	})
}

func (g *gauge) finishPull() {
	g.change(func(p *Progress) {
		g.finished++
		p.Done = g.finished * ring.Slots
	})
}

// Streaming returns the progress of the slots that are moving to this node, if any are.
func (s *Service) Streaming() (Progress, bool) {
	if g := s.streaming.Load(); g != nil {
		return g.read(), true
	}
	return Progress{}, false
}
