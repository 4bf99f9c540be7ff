package txn

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"dynonode/coordinator/paxos"
	"dynonode/coordinator/request"
	"dynonode/internal/command"
	"dynonode/internal/record"
)

// A piece has at most this many elements, and stops at about this many bytes. A replica merges it in about 10 ms.
const pieceElements, pieceBytes = 2048, 1 << 20

// A group's deltas are staged in pieces from so many elements on, or so many bytes.
const piecesFrom, piecesFromBytes = 2 * pieceElements, 8 * pieceBytes

// HugeString is the length from which a string is set under a lease, so that its chunks are staged in pieces.
const HugeString = piecesFrom / chunkWeight * command.ChunkSize

const chunkWeight = 2

// needsPieces reports whether deltas are too much for one entry. One huge element is not: it cannot be split.
func needsPieces(deltas []record.Delta) bool {
	total, size := 0, 0
	for i := range deltas {
		total += weight(deltas[i].Elements)
		size += min(deltas[i].Record.Size(), pieceBytes)
		for j := range deltas[i].Elements {
			size += min(deltas[i].Elements[j].Size(), pieceBytes)
		}
	}
	return total >= piecesFrom || size >= piecesFromBytes
}

var errTooLarge = &request.Error{
	Code: request.Invalid, Reason: fmt.Sprintf("the command would write more than %d MiB to one group", request.MaxStagedBytes>>20),
}

// tooLarge reports whether the share's changes are more than a group can hold.
func (sh *share) tooLarge() bool { return sh.changedBytes() > request.MaxStagedBytes }

// piecesOf yields runs of deltas that together merge like the given ones. What adds data comes first. Another data
// centre gets the pieces one by one, and so sees an item that moves in both places for a while, and never in neither.
func piecesOf(deltas []record.Delta) iter.Seq[[]byte] {
	var adding, removing []record.Delta
	for _, d := range deltas {
		if d.Grows() {
			adding = append(adding, d)
		} else {
			removing = append(removing, d)
		}
	}
	return func(yield func([]byte) bool) {
		var piece []byte
		elements := 0
		for _, d := range slices.Concat(adding, removing) {
			for first := true; first || len(d.Elements) > 0; first = false {
				part := d
				var taken int
				part.Elements, taken = leading(d.Elements, pieceElements-elements, pieceBytes-len(piece))
				piece = part.Append(slices.Grow(piece, part.Size()))
				elements += max(taken, 1)
				if elements >= pieceElements || len(piece) >= pieceBytes {
					if !yield(piece) {
						return
					}
					piece = nil
					elements = 0
				}
				d.Elements = d.Elements[len(part.Elements):]
				d.Record = repeated(d.Record)
			}
		}
		if len(piece) > 0 {
			yield(piece)
		}
	}
}

// repeated returns the cells that go with every piece of a key. A piece may overtake the first on its way to another
// data centre, and must not be mixed with what its tombstone kills.
func repeated(cells record.Record) record.Record {
	if cells.Head.Deleted {
		return record.Record{Head: cells.Head, Shape: cells.Shape}
	}
	return record.Record{Shape: cells.Shape}
}

// weight returns about how many elements a replica touches to merge the given ones.
func weight(elements []record.Element) (total int) {
	for i := range elements {
		total += weightAt(elements, i)
	}
	return total
}

// weightAt counts a cut that is one of the steps of a long run as the items that it removes.
func weightAt(elements []record.Element, i int) int {
	isCut := func(j int) bool { return j >= 0 && j < len(elements) && elements[j].Type == record.CutElement }
	isStepBeside := func(j int) bool {
		return isCut(j) && elements[j].Cut().Stamp == elements[i].Cut().Stamp && elements[j].Cut().IsAtBack() == elements[i].Cut().IsAtBack()
	}
	if isCut(i) && (isStepBeside(i-1) || isStepBeside(i+1)) {
		return command.CutStep
	}
	if elements[i].Type == record.Chunk {
		return chunkWeight
	}
	return 1
}

// leading returns the first elements, until they have reached a weight or a size, and their weight.
func leading(elements []record.Element, limit, size int) (first []record.Element, weight int) {
	n := 0
	for n < len(elements) && weight < limit && size > 0 {
		weight += weightAt(elements, n)
		size -= elements[n].Size()
		n++
	}
	return elements[:n], weight
}

// stage has the groups with very many elements keep their changes in pieces. It encodes those of the others.
func (a *attempt) stage() *request.Error {
	if slices.ContainsFunc(a.shares, (*share).tooLarge) {
		return errTooLarge
	}
	for _, sh := range a.shares {
		if !needsPieces(sh.changes) {
			sh.deltas = sh.encodeChanges()
			continue
		}
		if err := a.stagePieces(sh); err != nil {
			return err
		}
		a.progress()
	}
	return nil
}

// stagePieces keeps about pieceBytes on their way at a time. Staging merges nothing, so several pieces can share an
// entry and its sync. They may arrive in any order, since they are merged in that of their ids.
func (a *attempt) stagePieces(sh *share) (failure *request.Error) {
	type outcome struct {
		bytes int
		err   *request.Error
	}
	outcomes := make(chan outcome)
	underWay := 0
	awaitOne := func() {
		o := <-outcomes
		underWay -= o.bytes
		failure = cmp.Or(failure, o.err)
	}
	for piece := range piecesOf(sh.changes) {
		for underWay > 0 && underWay+len(piece) > pieceBytes {
			awaitOne()
		}
		if failure != nil {
			break
		}
		sh.pieces++
		a.progress()
		task := a.step(request.Stage, sh)
		task.Piece = record.NewID[paxos.TxnID](a.Clock)
		task.Deltas = piece
		deadline := a.deadline
		underWay += len(piece)
		go func() { outcomes <- outcome{len(piece), a.carryOut(sh, task, deadline)} }()
	}
	for underWay > 0 {
		awaitOne()
	}
	return failure
}

func (a *attempt) staged() bool {
	return slices.ContainsFunc(a.shares, func(sh *share) bool { return sh.pieces > 0 })
}

// awaitPieces waits until the pieces of a committed transaction are merged. Its keys are locked until then, and
// the client's next command might not get them by its deadline. If the wait fails, that is all that is lost.
func (a *attempt) awaitPieces() {
	const timePerPiece = 200 * time.Millisecond
	for _, sh := range a.shares {
		if sh.pieces > 0 {
			a.Sender.Finish(sh.group, request.Task{Kind: request.Barrier}, time.Now().Add(a.RequestTimeout+time.Duration(sh.pieces)*timePerPiece))
		}
	}
	a.progress()
}
