package transfer

import (
	"fmt"
	"slices"
	"strconv"
)

// batchKeys bounds the whole keys that share a round trip, as pieceBytes does their size.
const batchKeys = 500

// writer is the sink that replays pieces into a server.
type writer struct {
	// target and run are for what must follow all earlier batches. They are used only while no lane is busy.
	*target
	run   runner
	lanes *lanes
	// others are the targets that the writer has opened for its lanes.
	others  []*target
	monitor Monitor
	report  Report

	// batch has whole keys of one database, and bytes is their size.
	batch []piece
	bytes int
	// skipping is set while the rest of a key is not wanted.
	skipping bool
	// partial is set while the server has a part of a key.
	partial bool
	// stripped is set once the present key has lost the expiry time of a field.
	stripped bool
}

// newWriter returns a writer with several lanes.
func newWriter(t *target, monitor Monitor) *writer {
	w := &writer{target: t, run: t.run, monitor: monitor}
	runners := []runner{t.run}
	for len(runners) < laneCount {
		other := t.another()
		w.others = append(w.others, other)
		runners = append(runners, other.run)
	}
	w.lanes = newLanes(t.ctx, runners...)
	return w
}

// newFencedWriter returns a writer whose writes all go through a fence, in their order.
func newFencedWriter(f *fence, monitor Monitor) *writer {
	return &writer{target: f.target, run: f.store, lanes: newLanes(f.ctx, f.store), monitor: monitor}
}

// close waits for the lanes. It leaves the target open that the writer was given.
func (w *writer) close() {
	for w.lanes.busy > 0 {
		w.lanes.next()
	}
	for _, other := range w.others {
		other.close()
	}
}

func (w *writer) finish() (Report, error) {
	err := w.flush()
	return w.report, err
}

func (w *writer) problem(text string) error {
	w.note(text)
	return nil
}

// note reports a problem.
func (w *writer) note(text string) {
	w.report.Problems++
	w.monitor.Note(text)
}

func (w *writer) library(code []byte) error {
	_, err := w.loadLibrary(code)
	return err
}

// loadLibrary reports whether the server has taken the library. A refusal is a problem, not an error.
func (w *writer) loadLibrary(code []byte) (loaded bool, _ error) {
	if err := w.flush(); err != nil {
		return false, err
	}
	_, err := w.ask(0, append(words("FUNCTION", "LOAD", "REPLACE"), code))
	if refused(err) {
		return false, w.problem(fmt.Sprintf("library %.200q: not copied: %v", libraryName(code), err))
	}
	return err == nil, err
}

// withoutFieldExpiry is for a server at which fields cannot expire.
func (w *writer) withoutFieldExpiry(p piece) piece {
	isExpiry := func(s step) bool { return s.verb == "HPEXPIREAT" }
	if !slices.ContainsFunc(p.steps, isExpiry) {
		return p
	}
	if !w.stripped {
		w.stripped = true
		w.note(aboutKey(p.db, p.key, errFieldExpiry))
	}
	p.steps = slices.DeleteFunc(slices.Clone(p.steps), isExpiry)
	return p
}

func (w *writer) put(p piece) error {
	if p.first {
		w.skipping = p.expireAt != 0 && p.expireAt <= w.now()
		w.stripped = false
	}
	if w.skipping && p.first {
		w.report.Expired++
	}
	switch {
	case w.skipping && p.first && (w.partial || !p.last):
		// An earlier try may have left a part of the key, which has no expiry yet.
		p = piece{db: p.db, key: p.key, first: true, last: true}
	case w.skipping:
		return nil
	}
	if !w.timedFields {
		p = w.withoutFieldExpiry(p)
	}
	w.partial = !p.whole()
	if !p.whole() {
		if err := w.flush(); err != nil {
			return err
		}
		return w.putPart(p)
	}
	if len(w.batch) > 0 && (p.db != w.batch[0].db || len(w.batch) >= batchKeys || w.bytes >= pieceBytes) {
		if err := w.send(); err != nil {
			return err
		}
	}
	w.batch = append(w.batch, p)
	w.bytes += len(p.key)
	for _, s := range p.steps {
		w.bytes += sizeOf(s.args)
	}
	return nil
}

func (p piece) isString() bool {
	return len(p.steps) == 1 && p.steps[0].verb == "SET" && len(p.steps[0].args) == 1
}

// commands returns what stores the piece.
func (p piece) commands() (commands []command) {
	for _, s := range p.steps {
		commands = append(commands, append(newCommand(s.verb, p.key), s.args...))
	}
	expires := p.last && p.expireAt != 0
	at := strconv.FormatInt(p.expireAt, 10)
	if p.isString() { // it replaces the key by itself
		if expires {
			commands[0] = append(commands[0], words("PXAT", at)...)
		}
		return commands
	}
	if p.first {
		commands = slices.Insert(commands, 0, newCommand("DEL", p.key))
	}
	if expires {
		commands = append(commands, newCommand("PEXPIREAT", p.key, at))
	}
	return commands
}

// send hands the batch to a lane.
func (w *writer) send() error {
	// A huge value waits for the others, so that memory does not follow the number of lanes.
	for w.lanes.busy > 0 && (!w.lanes.admits(w.batch) || w.bytes > 2*pieceBytes) {
		if err := w.collect(); err != nil {
			return err
		}
	}
	w.lanes.start(w.batch)
	w.batch = nil
	w.bytes = 0
	return nil
}

// flush stores all that has been put.
func (w *writer) flush() error {
	if len(w.batch) > 0 {
		if err := w.send(); err != nil {
			return err
		}
	}
	for w.lanes.busy > 0 {
		if err := w.collect(); err != nil {
			return err
		}
	}
	return nil
}

// collect takes in the result of one batch.
func (w *writer) collect() error {
	result := w.lanes.next()
	w.report.Keys += result.stored
	for _, key := range result.refused {
		w.reject(result.lane, key)
	}
	return result.err
}

// putPart stores a piece of a large key. It can go on from a command that was not run,
// unless a later one has put items out of their order. After a doubt the key begins again.
func (w *writer) putPart(p piece) error {
	commands := p.commands()
	var wait backoff
	for {
		outcomes, err := w.run(p.db, commands)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(outcomes, func(err error) bool { return err != nil })
		switch {
		case i < 0:
			if p.last {
				w.partial = false
				w.report.Keys++
			}
			return nil
		case !notRun(outcomes[i]) && !inDoubt(outcomes[i]):
			w.skipping = true
			w.partial = false
			w.reject(w.run, refusedKey{p, outcomes[i], !p.first || i > 0})
			return nil
		}
		if err := wait.after(w.ctx, outcomes[i]); err != nil {
			return err
		}
		spoilsKey := func(outcome error) bool {
			if outcome == nil {
				return p.ordered() // it has run before the command that failed
			}
			return !notRun(outcome)
		}
		if slices.ContainsFunc(outcomes[i:], spoilsKey) {
			return fmt.Errorf("%w: %s", errAgain, outcomes[i].Error())
		}
		commands = commands[i:]
	}
}

// reject reports a key that the server will not take, and removes the part that it has.
func (w *writer) reject(idle runner, key refusedKey) {
	outcome := "not copied"
	if key.begun {
		if removal, err := idle(key.db, []command{newCommand("DEL", key.key)}); err != nil || removal[0] != nil {
			outcome = "copied only in part"
		}
	}
	w.note(aboutKey(key.db, key.key, fmt.Errorf("%s: %w", outcome, key.cause)))
}
