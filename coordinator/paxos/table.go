package paxos

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/ring"
)

// Sender is a source of numbered requests. It has one in flight at a time.
type Sender struct {
	Node ring.NodeID
	Boot uint64
	Lane uint32
}

// Append appends the wire form of s.
func (s Sender) Append(b []byte) []byte {
	b = wire.AppendUint16(b, uint16(s.Node))
	return wire.AppendUvarint(wire.AppendUvarint(b, s.Boot), uint64(s.Lane))
}

// ReadSender reads what Sender.Append wrote.
func ReadSender(r *wire.Reader) Sender {
	return Sender{ring.NodeID(r.Uint16()), r.Uvarint(), uint32(r.Uvarint())}
}

// Row is the replies to a sender's latest request.
type Row struct {
	Sender  Sender
	Number  uint64
	Replies []byte
}

func (w Row) append(b []byte) []byte {
	return wire.AppendBytes(wire.AppendUvarint(w.Sender.Append(b), w.Number), w.Replies)
}

func readRow(r *wire.Reader) Row { return Row{ReadSender(r), r.Uvarint(), r.Bytes()} }

// TxnID names one attempt at a command across groups.
type TxnID uint64

// Append appends the wire form of id.
func (id TxnID) Append(b []byte) []byte { return wire.AppendUint64(b, uint64(id)) }

// ReadTxnID reads what TxnID.Append wrote.
func ReadTxnID(r *wire.Reader) TxnID { return TxnID(r.Uint64()) }

// TxnKind says what a record of a transaction is for.
type TxnKind uint8

// The kinds, with the fields of Txn that each uses.
const (
	// Hold keeps everybody off Keys, and has the Deltas that wait for the decision of the one of Groups.
	Hold TxnKind = iota
	// Decision is kept by the command's first group. It says that the holds in Groups are to be committed.
	Decision
	// Piece has a part of the Deltas Of a transaction that is too large for one entry.
	Piece
	// Publication says that the pieces Of a transaction are committed. It keeps everybody off Keys until they are merged.
	Publication
)

// Txn is a group's record of a command that runs under leases.
type Txn struct {
	ID    TxnID
	Epoch uint32 // of the roster when the command began
	Kind  TxnKind

	Of     TxnID
	Groups []GroupID
	Keys   []record.Position
	Whole  bool // in place of Keys: every key of the group
	Deltas []byte
}

// Append appends the wire form of t.
func (t *Txn) Append(b []byte) []byte {
	b = wire.AppendUvarint(t.ID.Append(b), uint64(t.Epoch))
	b = append(b, byte(t.Kind))
	if t.Kind >= Piece {
		b = t.Of.Append(b)
	}
	b = wire.AppendList(b, t.Groups, GroupID.Append)
	b = wire.AppendList(b, t.Keys, func(key record.Position, b []byte) []byte { return wire.AppendUint64(b, uint64(key)) })
	b = wire.AppendBool(b, t.Whole)
	return wire.AppendBytes(b, t.Deltas)
}

// size returns about the length of the wire form of t.
func (t *Txn) size() int { return 64 + 8*len(t.Keys) + len(t.Deltas) }

// ReadTxn reads what Txn.Append wrote. The result aliases the input.
func ReadTxn(r *wire.Reader) *Txn {
	t := &Txn{ID: ReadTxnID(r), Epoch: uint32(r.Uvarint()), Kind: TxnKind(r.Byte())}
	if t.Kind > Publication {
		r.Fail(fmt.Errorf("unknown kind %d of transaction record", t.Kind))
	}
	if t.Kind >= Piece {
		t.Of = ReadTxnID(r)
	}
	t.Groups = wire.ReadList(r, ReadGroupID)
	t.Keys = wire.ReadList(r, func(r *wire.Reader) record.Position { return record.Position(r.Uint64()) })
	t.Whole = r.Bool()
	t.Deltas = r.Bytes()
	return t
}

// Table is what committed entries leave behind beside their deltas: the reply table, and
// the records of open transactions. The zero Table is empty.
//
// One replica's table lacks what the replica has missed. The union of a majority's, with
// the last two entries, is complete. That union can have records that were dropped long ago,
// which is why each entry names all that are still open.
type Table struct {
	senders map[ring.NodeID]*lanes
	txns    map[TxnID]*Txn
	// replyBytes is the length of the replies in all rows.
	replyBytes int
}

// lanes is the rows of one run of a node. Those of its earlier runs are dropped.
type lanes struct {
	boot uint64
	rows map[uint32]Row
}

// replyBytes returns the length of the replies in the rows of l, which may be nil.
func (l *lanes) replyBytes() (size int) {
	if l == nil {
		return 0
	}
	for _, row := range l.rows {
		size += len(row.Replies)
	}
	return size
}

// Standing is how a request stands to its sender's row.
type Standing uint8

const (
	// New means that the request has not run.
	New Standing = iota + 1
	// Repeated means that it has run, and the row has its replies.
	Repeated
	// Late means that the sender has gone on. The request may have run, and must not now.
	Late
)

// Lookup returns the standing of a request, and the replies to one that is Repeated.
func (t *Table) Lookup(sender Sender, number uint64) (Standing, []byte) {
	l := t.senders[sender.Node]
	if l == nil {
		return New, nil
	}
	row := l.rows[sender.Lane]
	switch cmp.Or(cmp.Compare(sender.Boot, l.boot), cmp.Compare(number, row.Number)) {
	case 0:
		return Repeated, row.Replies
	case -1:
		return Late, nil
	}
	return New, nil
}

// Txn returns the record of a transaction, or nil.
func (t *Table) Txn(id TxnID) *Txn { return t.txns[id] }

// Txns returns the records of transactions, in the order of their ids.
func (t *Table) Txns() []*Txn {
	if len(t.txns) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Values(t.txns), func(a, b *Txn) int { return cmp.Compare(a.ID, b.ID) })
}

// TxnBytes returns about the size of the records of transactions.
func (t *Table) TxnBytes() (size int) {
	for _, txn := range t.txns {
		size += txn.size()
	}
	return size
}

// ReplyBytes returns the length of the replies in all rows.
func (t *Table) ReplyBytes() int { return t.replyBytes }

// Rows returns every row.
func (t *Table) Rows() (rows []Row) {
	for _, l := range t.senders {
		rows = slices.AppendSeq(rows, maps.Values(l.rows))
	}
	return rows
}

// add keeps the rows that are newer than the table's, and all of txns.
func (t *Table) add(rows []Row, txns []*Txn) {
	if t.senders == nil {
		t.senders = map[ring.NodeID]*lanes{}
		t.txns = map[TxnID]*Txn{}
	}
	for _, row := range rows {
		if standing, _ := t.Lookup(row.Sender, row.Number); standing != New {
			continue
		}
		l := t.senders[row.Sender.Node]
		if l == nil || l.boot < row.Sender.Boot {
			t.replyBytes -= l.replyBytes()
			l = &lanes{row.Sender.Boot, map[uint32]Row{}}
			t.senders[row.Sender.Node] = l
		}
		t.replyBytes += len(row.Replies) - len(l.rows[row.Sender.Lane].Replies)
		row.Replies = bytes.Clone(row.Replies) // or a row would keep its whole entry in memory
		l.rows[row.Sender.Lane] = row
	}
	for _, txn := range txns {
		t.txns[txn.ID] = txn
	}
}

// merge applies a committed entry.
func (t *Table) merge(e *Entry) {
	t.add(e.Rows, e.Begun)
	maps.DeleteFunc(t.txns, func(id TxnID, _ *Txn) bool { return !slices.Contains(e.Open, id) })
}

func (t *Table) append(b []byte) []byte {
	b = slices.Grow(b, t.TxnBytes()) // the pieces of a large change come to many megabytes
	return wire.AppendList(wire.AppendList(b, t.Rows(), Row.append), t.Txns(), (*Txn).Append)
}

func readTable(r *wire.Reader) (t Table) {
	t.add(wire.ReadList(r, readRow), wire.ReadList(r, ReadTxn))
	return t
}
