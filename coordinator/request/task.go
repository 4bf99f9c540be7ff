package request

import (
	"errors"

	"dynonode/coordinator/paxos"
	"dynonode/internal/command"
	"dynonode/internal/record"
	"dynonode/internal/wire"
)

// Kind says what a task asks of a steward.
type Kind uint8

// The kinds of task, with the fields of Task that each uses and the body of its result.
const (
	// Run runs Commands in order. The body has the outcomes of those that ran.
	Run Kind = iota + 1
	// Take waits until a key of its one blocking command is ready, and runs the command in the
	// same entry. The body is its outcome, or is empty if the sender must run the command itself.
	Take
	// Await waits until a key of its one blocking command is ready, and runs nothing.
	Await
	// Merge commits Deltas, of Epoch, that were made in another data centre.
	Merge
	// Export gives the state of Keys: see Exported.
	Export
	// Barrier ends when the steward has every write that was acknowledged before it.
	Barrier
	// Advance commits an entry, even an empty one.
	Advance
	// Seal ends when a retired group is sealed.
	Seal

	// Lease locks Keys, or the Whole group, for Txn. Token is zero to begin a lease, and names
	// it in all later steps. The body is a Grant.
	Lease
	// Renew tells the steward that Txn goes on.
	Renew
	// Hold turns a lease into a committed hold with Deltas, to be decided by the one of Groups.
	Hold
	// Decide commits Deltas and ends a lease. If other Groups have holds, it records the decision.
	Decide
	// Check ends a lease that was only read under, if no other steward has taken over.
	Check
	// Release ends the lease or the hold of Txn. With Commit it commits the hold's deltas.
	Release
	// Outcome ends the lease of Txn, and tells whether it was decided: Done if so, else Lost.
	Outcome
	// Forget drops the decision on Txn, whose holds are all released.
	Forget
	// Stage commits Deltas as a Piece of Txn, which is merged only if that commits.
	Stage

	kinds
)

// OutlivesGroup reports whether a task of the kind is about its group rather than about keys,
// and so goes on to that group when it has been retired.
func (k Kind) OutlivesGroup() bool { return k == Seal || k == Release || k == Outcome }

// Task is one piece of work for a group's steward.
type Task struct {
	Kind Kind
	// The sender sets Requests, and the steward gets them as Commands.
	Requests []*Request
	Commands []Command
	// Cold means that the reads are here because the sender's own replica is cold.
	Cold bool
	// Doubted means that they are here because another replica would not vouch for the sender's copy.
	Doubted bool
	// Patient means that there is time for commands that add data to be sent Again, while eviction makes room.
	Patient bool

	Txn    paxos.TxnID
	Token  LeaseToken
	Piece  paxos.TxnID
	Keys   []record.Key
	Whole  bool
	Commit bool
	// PastCeiling has a Merge taken even by a store that is far past its quota.
	PastCeiling bool
	Groups      []paxos.GroupID
	Epoch       uint32
	Deltas      []byte
	// Events are those of a whole transaction, and go with its Decide. Author is that of its deltas.
	Events []command.Message
	Author Author
}

func (k Kind) hasCommands() bool { return k == Run || k == Take || k == Await }

// Writes reports whether the task must not run twice. Its result is logged in the reply table.
// All other tasks can be repeated.
func (t *Task) Writes() bool {
	if t.Kind != Run {
		return t.Kind == Take || t.Kind == Decide
	}
	for i := range t.Commands {
		if t.Commands[i].Kind != command.Read {
			return true
		}
	}
	return AnyWrites(t.Requests)
}

// Encode returns the wire form of t.
func (t *Task) Encode() []byte {
	b := append(make([]byte, 0, 64+SizeOf(t.Requests)+len(t.Deltas)), byte(t.Kind))
	if t.Kind.hasCommands() {
		b = wire.AppendBool(wire.AppendBool(b, t.Cold), t.Doubted)
		return AppendRequests(wire.AppendBool(b, t.Patient), t.Requests)
	}
	b = t.Piece.Append(t.Token.Append(t.Txn.Append(b)))
	b = wire.AppendList(b, t.Keys, record.Key.Append)
	b = wire.AppendBool(wire.AppendBool(b, t.Whole), t.Commit)
	b = wire.AppendBool(b, t.PastCeiling)
	b = wire.AppendList(b, t.Groups, paxos.GroupID.Append)
	b = wire.AppendUvarint(wire.AppendList(b, t.Events, command.Message.Append), uint64(t.Author))
	return wire.AppendBytes(wire.AppendUvarint(b, uint64(t.Epoch)), t.Deltas)
}

func readTask(in *wire.Reader) Task {
	t := Task{Kind: Kind(in.Byte())}
	if t.Kind.hasCommands() {
		t.Cold = in.Bool()
		t.Doubted = in.Bool()
		t.Patient = in.Bool()
		t.Commands = ReadCommands(in)
	} else {
		t.Txn = paxos.ReadTxnID(in)
		t.Token = ReadLeaseToken(in)
		t.Piece = paxos.ReadTxnID(in)
		t.Keys = wire.ReadList(in, record.ReadKey)
		t.Whole = in.Bool()
		t.Commit = in.Bool()
		t.PastCeiling = in.Bool()
		t.Groups = wire.ReadList(in, paxos.ReadGroupID)
		t.Events = wire.ReadList(in, command.ReadMessage)
		t.Author = Author(in.Uvarint())
		t.Epoch = uint32(in.Uvarint())
		t.Deltas = in.Bytes()
	}
	waits := t.Kind == Take || t.Kind == Await
	switch {
	case t.Kind == 0 || t.Kind >= kinds:
		in.Fail(errors.New("unknown kind of task"))
	case waits && (len(t.Commands) != 1 || !t.Commands[0].Spec.CanBlock()):
		in.Fail(errors.New("the command cannot wait"))
	case t.Kind == Hold && len(t.Groups) != 1:
		in.Fail(errors.New("a hold names the one group that decides"))
	}
	return t
}

// Status is how far a task has got. With any but Done, a Run's body has the outcomes of the
// commands that did run, and the status is about the others.
type Status uint8

const (
	// Done means that the task is finished.
	Done Status = iota + 1
	// Again means that it did not run, and should be sent again.
	Again
	// Locked means that a transaction has its keys. Sent again in a bundle of its own, it waits for them.
	Locked
	// Long means that the next command is slow, or reaches beyond what the steward has at
	// hand. It has had no effect, and must run under leases.
	Long
	// Moved means that the group has been retired. The task did not run, and never will there.
	Moved
	// Lost means that the transaction's lease has ended, and the transaction cannot commit.
	Lost
	// Full means that the deltas of a Merge would add to data that is far past its quota.
	Full
)

// Result is a steward's answer to a task.
type Result struct {
	Status Status
	Body   []byte
}

// Append appends the wire form of r.
func (r Result) Append(b []byte) []byte { return wire.AppendBytes(append(b, byte(r.Status)), r.Body) }

// ReadResult reads what Result.Append wrote. The body aliases the input.
func ReadResult(in *wire.Reader) Result { return Result{Status(in.Byte()), in.Bytes()} }
