package steward

import (
	"dynonode/coordinator/paxos"
	"dynonode/coordinator/request"
	"dynonode/internal/record"
	"dynonode/internal/wire"
)

// No replica does anything else while it merges an entry. So a transaction that changes very many elements
// goes through the group in pieces, between other clients' writes:
//
//  1. Under its lease it stages each piece as a record in the table. That changes no key.
//  2. The entry that commits it in this group merges nothing, but records its publication. Like a hold,
//     that keeps everybody off the keys, and outlives the steward.
//  3. The steward merges one piece with each entry. With the last it drops the publication.
//
// So the change is all there when the keys can next be used. Pieces whose transaction has no lock are dropped.

// stage commits one piece of a transaction that has its lease.
func (r *round) stage(l *lock, task *request.Task) request.Status {
	if r.record(task.Piece) != nil { // a repeat
		r.mustCheck = true
		return request.Done
	}
	if !r.hasRoomFor(task.Deltas) {
		return request.Lost
	}
	if status := r.vet(task); status != request.Done {
		return status
	}
	l.expires = r.now.Add(leaseTime + allowance.For(len(task.Deltas)))
	r.openRecord(&paxos.Txn{ID: task.Piece, Kind: paxos.Piece, Of: task.Txn, Epoch: task.Epoch, Deltas: task.Deltas})
	return request.Done
}

// endOrPublish is called in the round that commits a transaction in this group. It ends the lock, unless that
// is still needed for the transaction's pieces.
func (r *round) endOrPublish(l *lock) {
	pieces := r.piecesOf(l.txn)
	if len(pieces) == 0 {
		l.ending = true
		return
	}
	l.held = true
	l.publication = record.NewID[paxos.TxnID](r.Clock)
	r.openRecord(&paxos.Txn{ID: l.publication, Kind: paxos.Publication, Of: l.txn, Epoch: pieces[0].Epoch, Keys: l.keys, Whole: l.whole})
}

// piecesOf returns the committed pieces of a transaction that are not merged yet, in the order of their ids.
func (t *term) piecesOf(txn paxos.TxnID) (pieces []*paxos.Txn) {
	for _, record := range t.proposer.Table().Txns() {
		if record.Kind == paxos.Piece && record.Of == txn {
			pieces = append(pieces, record)
		}
	}
	return pieces
}

// advancePieces begins a round. It drops the pieces that have been abandoned, and merges the next of a publication.
func (r *round) advancePieces() {
	merged := false
	for _, piece := range r.proposer.Table().Txns() {
		if piece.Kind != paxos.Piece {
			continue
		}
		l := r.locks.byTxn[piece.Of]
		if l == nil {
			r.closeRecord(piece.ID)
			continue
		}
		if l.publication == 0 || merged {
			continue
		}
		merged = true
		r.fresh = wire.Append(r.fresh, piece.Deltas)
		r.entry.Epoch = min(r.entry.Epoch, piece.Epoch)
		r.closeRecord(piece.ID)
		if len(r.piecesOf(l.txn)) == 1 {
			r.closeRecord(l.publication)
			l.ending = true
		}
	}
}

// piecesDue reports whether advancePieces has anything to do.
func (t *term) piecesDue() bool {
	for _, piece := range t.proposer.Table().Txns() {
		if l := t.locks.byTxn[piece.Of]; piece.Kind == paxos.Piece && (l == nil || l.publication != 0) {
			return true
		}
	}
	return false
}
