package storage

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	"dynonode/internal/wire"
	"dynonode/ring"
)

// Ballot is a steward's right to a slot: a round, then the steward's id.
type Ballot uint64

// Next returns node's ballot in the round after b's.
func (b Ballot) Next(node ring.NodeID) Ballot { return (b>>16+1)<<16 | Ballot(node) }

// Node returns whose ballot b is.
func (b Ballot) Node() ring.NodeID { return ring.NodeID(b) }

// Scope tells a slot's two stewardships apart.
type Scope uint8

// A slot has a steward in each data centre, and one for all of them.
const (
	LocalDC Scope = iota
	AllDCs
	scopes
)

// ReadScope reads a Scope from one byte.
func ReadScope(r *wire.Reader) Scope {
	scope := Scope(r.Byte())
	if scope >= scopes {
		r.Fail(errors.New("unknown ballot scope"))
		return 0
	}
	return scope
}

// Bid is a ballot for a slot.
type Bid struct {
	Slot   ring.Slot
	Ballot Ballot
}

// AppendBids appends the wire form of bids.
func AppendBids(b []byte, bids []Bid) []byte {
	return wire.AppendList(b, bids, func(bid Bid, b []byte) []byte {
		return wire.AppendUvarint(bid.Slot.Append(b), uint64(bid.Ballot))
	})
}

// ReadBids reads what AppendBids wrote.
func ReadBids(r *wire.Reader) []Bid {
	return wire.ReadList(r, func(r *wire.Reader) Bid { return Bid{ring.ReadSlot(r), Ballot(r.Uvarint())} })
}

// Claim is one steward's request that a replica count no lower ballots.
type Claim struct {
	Scope Scope
	Bids  []Bid
	// Ceiling is a time that none of the steward's stamps will pass.
	Ceiling uint64
}

// Append appends the wire form of c.
func (c Claim) Append(b []byte) []byte {
	return wire.AppendUvarint(AppendBids(append(b, byte(c.Scope)), c.Bids), c.Ceiling)
}

// ReadClaim reads what Claim.Append wrote.
func ReadClaim(r *wire.Reader) Claim { return Claim{ReadScope(r), ReadBids(r), r.Uvarint()} }

// Intent is what a steward is about to write to a slot at a safe level. It is
// not data yet: a replica keeps only the latest, for the next steward to find.
type Intent struct {
	Ballot Ballot
	// Step orders the intents of one ballot.
	Step   uint64
	Deltas []byte
}

// After reports whether i supersedes other.
func (i Intent) After(other Intent) bool {
	return i.Ballot > other.Ballot || i.Ballot == other.Ballot && i.Step > other.Step
}

// Append appends the wire form of i.
func (i Intent) Append(b []byte) []byte {
	return wire.AppendBytes(wire.AppendUvarint(wire.AppendUvarint(b, uint64(i.Ballot)), i.Step), i.Deltas)
}

// ReadIntent reads what Intent.Append wrote, and copies it.
func ReadIntent(r *wire.Reader) Intent {
	return Intent{Ballot(r.Uvarint()), r.Uvarint(), bytes.Clone(r.Bytes())}
}

// SlotIntent is an intent for a slot.
type SlotIntent struct {
	Slot ring.Slot
	Intent
}

// Proposal is one steward's intents.
type Proposal struct {
	Scope   Scope
	Intents []SlotIntent
}

// Append appends the wire form of p.
func (p Proposal) Append(b []byte) []byte {
	return wire.AppendList(append(b, byte(p.Scope)), p.Intents, func(i SlotIntent, b []byte) []byte {
		return i.Append(i.Slot.Append(b))
	})
}

// ReadProposal reads what Proposal.Append wrote.
func ReadProposal(r *wire.Reader) Proposal {
	return Proposal{ReadScope(r), wire.ReadList(r, func(r *wire.Reader) SlotIntent {
		return SlotIntent{ring.ReadSlot(r), ReadIntent(r)}
	})}
}

// Promise is what a replica has told the stewards of a slot.
type Promise struct {
	// Ballot is the lowest ballot whose writes the replica acknowledges.
	Ballot Ballot
	// Floor is a time that no stamp of an earlier ballot is above.
	Floor  uint64
	Intent Intent
}

func (p Promise) append(b []byte) []byte {
	return p.Intent.Append(wire.AppendUvarint(wire.AppendUvarint(b, uint64(p.Ballot)), p.Floor))
}

func readPromise(r *wire.Reader) Promise {
	return Promise{Ballot(r.Uvarint()), r.Uvarint(), ReadIntent(r)}
}

func appendCeilings(b []byte, ceilings map[ring.NodeID]uint64) []byte {
	return wire.AppendList(b, slices.Sorted(maps.Keys(ceilings)), func(node ring.NodeID, b []byte) []byte {
		return wire.AppendUvarint(wire.AppendUint16(b, uint16(node)), ceilings[node])
	})
}

func readCeilings(r *wire.Reader) map[ring.NodeID]uint64 {
	ceilings := map[ring.NodeID]uint64{}
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		node := ring.NodeID(r.Uint16())
		ceilings[node] = r.Uvarint()
	}
	return ceilings
}
