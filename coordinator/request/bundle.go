package request

import (
	"errors"

	"dynonode/coordinator/paxos"
	"dynonode/internal/wire"
	"dynonode/ring"
)

// A node's lanes to a group. Two are shared. Each of the others is used by one task at a time.
const (
	WriteLane = iota
	ReadLane
	FirstOwnLane
)

// Header is all of a bundle but its tasks. A sender has one bundle in flight on each of its lanes,
// and repeats it, with the same number and tasks, until it has an answer.
type Header struct {
	Group  paxos.GroupID
	Sender paxos.Sender
	Number uint64
	// Alone marks a bundle of one task that holds up no other, so that the steward may keep it waiting.
	Alone bool
	// Hops counts the replicas that have passed the bundle on.
	Hops uint8

	// Ticket is a blocked client's place in the queues of its keys, or zero if it has none yet.
	// Cancel ends its wait, unless it has been served.
	Ticket uint64
	Cancel bool
}

// Append appends the wire form of h. A bundle is that, and the encoded tasks.
func (h Header) Append(b []byte) []byte {
	b = h.Sender.Append(h.Group.Append(b))
	b = wire.AppendUvarint(b, h.Number)
	b = append(wire.AppendBool(b, h.Alone), h.Hops)
	return wire.AppendBool(wire.AppendUvarint(b, h.Ticket), h.Cancel)
}

// ReadHeader reads what Header.Append wrote.
func ReadHeader(in *wire.Reader) Header {
	return Header{paxos.ReadGroupID(in), paxos.ReadSender(in), in.Uvarint(), in.Bool(), in.Byte(), in.Uvarint(), in.Bool()}
}

// Bundle is tasks that a steward runs within one entry.
type Bundle struct {
	Header
	Tasks []Task
}

// ReadBundle reads a header and the tasks behind it. The result aliases the input.
func ReadBundle(payload []byte) (*Bundle, error) {
	in := wire.NewReader(payload)
	b := &Bundle{Header: ReadHeader(in)}
	b.Tasks = wire.ReadList(in, readTask)
	for i := range b.Tasks {
		if kind := b.Tasks[i].Kind; (kind == Take || kind == Await) && !b.Alone {
			in.Fail(errors.New("a blocked client needs a bundle of its own"))
		}
	}
	if len(b.Tasks) == 0 || b.Alone && len(b.Tasks) > 1 {
		in.Fail(errors.New("the bundle has a wrong number of tasks"))
	}
	return b, in.Close()
}

// Verdict is what became of one delivery of a bundle. A delivery that certainly had no effect
// is refused, with an error in place of an Answer.
type Verdict uint8

const (
	// Served means that the answer has a result for each task.
	Served Verdict = iota + 1
	// Unknown means that the bundle may have run. A repeat finds out.
	Unknown
	// Waiting means that a blocked client has its place. A repeat keeps it.
	Waiting
)

// Answer ends one delivery of a bundle.
type Answer struct {
	Verdict Verdict
	// Committed is the steward's latest commit, and so names the steward too.
	Committed paxos.Position
	Ticket    uint64
	// Results is a run of encoded results.
	Results []byte
}

// Steward returns the node that answered, or zero.
func (a Answer) Steward() ring.NodeID { return a.Committed.Ballot.Node }

// Encode returns the wire form of a.
func (a Answer) Encode() []byte {
	b := append(make([]byte, 0, 48+len(a.Results)), byte(a.Verdict))
	b = wire.AppendUvarint(a.Committed.Append(b), a.Ticket)
	return wire.Append(b, a.Results)
}

// ReadAnswer reads what Answer.Encode wrote. The result aliases the input.
func ReadAnswer(payload []byte) (Answer, error) {
	in := wire.NewReader(payload)
	a := Answer{Verdict(in.Byte()), paxos.ReadPosition(in), in.Uvarint(), in.Rest()}
	return a, in.Err()
}

// Activity is a replica's answer to a probe.
type Activity uint8

const (
	// Following means that it is not the group's steward.
	Following Activity = iota + 1
	// Serving means that it is, and is making progress.
	Serving
	// Stalled means that it is, and has been stuck on one step for too long.
	Stalled
)

// Probe asks a replica for its Activity in a group. If it is Indirect, a replica that is Following
// asks its own steward, and answers Serving if that one does.
type Probe struct {
	Group    paxos.GroupID
	Indirect bool
	Asker    ring.NodeID
}

// Encode returns the wire form of p. The answer is an Activity and the highest ballot that the replica has heard of.
func (p Probe) Encode() []byte {
	return wire.AppendUint16(wire.AppendBool(p.Group.Append(nil), p.Indirect), uint16(p.Asker))
}

// ReadProbe reads what Probe.Encode wrote.
func ReadProbe(in *wire.Reader) Probe {
	return Probe{paxos.ReadGroupID(in), in.Bool(), ring.NodeID(in.Uint16())}
}

// Encode returns the answer to a probe.
func (a Activity) Encode(heard paxos.Ballot) []byte { return heard.Append([]byte{byte(a)}) }

// ReadActivity reads what Activity.Encode wrote.
func ReadActivity(payload []byte) (Activity, paxos.Ballot, error) {
	in := wire.NewReader(payload)
	return Activity(in.Byte()), paxos.ReadBallot(in), in.Close()
}
