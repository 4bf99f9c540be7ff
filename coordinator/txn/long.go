package txn

import (
	"context"
	"errors"
	"time"

	"dynonode/coordinator/paxos"
	"dynonode/coordinator/request"
	"dynonode/internal/command"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/ring"
)

// A script may use thousands of keys that it does not name, one after another. So it runs on the node
// of its first key's steward, where taking one costs no trip over the network. That node only prepares:
// it hands the leases and the deltas back, and the client's node commits them. If it dies, nothing has
// happened, and the command runs again.
//
//	question  level, the time to wait for leases, the command
//	answer    its outcome; its events and author; the time that it ran for; the transaction's id and epoch; for each group its id, token and deltas

// mostHandedBack bounds the reply and the deltas of an answer. Nobody renews the leases while that is on its way.
const mostHandedBack = 8 << 20

// errTooMuchToHandBack has the client's node run the command itself, where it can renew its deadline and its leases.
var errTooMuchToHandBack = &request.Error{Code: request.TryAgain, Reason: "the command works through too much to be handed back"}

// tryBesideSteward has a steward prepare the attempt, and reports whether it has.
func (a *attempt) tryBesideSteward(r *request.Request, p plan) bool {
	if a.failure != nil || a.weak || a.DC != "" || !r.Indirect() {
		return false
	}
	var slot ring.Slot
	if len(p.keys) > 0 {
		slot = p.keys[0].Slot()
	}
	steward := a.layout.Of(slot).Under(a.view).Steward()
	if steward == nil || steward.Peer == nil || !steward.Reachable() {
		return false
	}

	// Half of the time is for the leases. A script's own time limit fits into the other half, unless that
	// has been raised.
	question := wire.AppendUvarint([]byte{byte(a.Level)}, uint64(max(time.Until(a.deadline)/2, 0)))
	m := a.message(peer.OpLong, request.AppendRequests(question, []*request.Request{r}))
	m.Deadline = m.Deadline.Add(max(a.ScriptTime-a.RequestTimeout/2, 0))
	payload, err := a.Caller.Call(steward, m)
	if peer.IsRefusalFor(err, errTooMuchToHandBack) {
		a.progress()
	}
	if err != nil {
		return false
	}
	in := wire.NewReader(payload)
	r.ReadOutcome(in)
	if r.Err != nil {
		a.fail(r.Err)
		return true
	}
	a.events = wire.ReadList(in, command.ReadMessage)
	a.author = request.Author(in.Uvarint())
	ran := time.Duration(in.Uvarint())
	a.deadline = a.deadline.Add(ran)
	a.id = paxos.ReadTxnID(in)
	a.epoch = uint32(in.Uvarint())
	for n := in.Count(); n > 0; n-- {
		sh := &share{group: a.Caller.Find(a.Caller.View(), paxos.ReadGroupID(in))}
		sh.Token = request.ReadLeaseToken(in)
		deltas := wire.NewReader(in.Bytes())
		sh.changes = record.ReadDeltas(nil, deltas)
		if sh.group == nil || in.Err() != nil || deltas.Err() != nil {
			a.fail(errLeaseLost)
			break
		}
		a.addShare(sh)
	}
	return true
}

func (s *Service) handleLong(_ context.Context, m peer.Message) ([]byte, error) {
	in := wire.NewReader(m.Payload)
	level := request.Level(in.Byte())
	timeout := time.Duration(in.Uvarint())
	commands := request.ReadCommands(in)
	if in.Close() != nil || len(commands) != 1 || s.Caller.View() == nil {
		return nil, errors.New("the node cannot run the command")
	}
	r := commands[0].Request()

	// DC_ONE is raised, since only leases can be handed back.
	deadline := time.Now().Add(timeout)
	o := Options{Level: max(level, request.Quorum), Deadline: deadline}
	p := plan{keys: r.Keys}
	tries := retries{firstDeadline: deadline}
	for {
		a := s.newAttempt(o)
		a.handBackBy = m.Deadline.Add(-s.RequestTimeout / 4)
		a.prepare(&p, a.running(&r))
		size := len(r.Reply)
		for _, sh := range a.shares {
			size += sh.changedBytes()
		}
		if size > mostHandedBack {
			a.fail(errTooMuchToHandBack)
		}
		if a.failure == nil {
			a.stopRenewing()
			return a.encodePrepared(&r, a.deadline.Sub(deadline)), nil
		}
		_, err := a.finish()
		o.Deadline = a.deadline
		if !tries.allow(err, o.Deadline) {
			return nil, err
		}
	}
}

// encodePrepared also tells by how much the work has moved the deadline.
func (a *attempt) encodePrepared(r *request.Request, ran time.Duration) []byte {
	b := request.AppendReply(nil, r.Reply, &r.Sequel)
	b = wire.AppendList(b, a.events, command.Message.Append)
	b = wire.AppendUvarint(b, uint64(a.author))
	b = wire.AppendUvarint(b, uint64(max(ran, 0)))
	b = wire.AppendUvarint(a.id.Append(b), uint64(a.epoch))
	return wire.AppendList(b, a.shares, func(sh *share, b []byte) []byte {
		return wire.AppendBytes(sh.Token.Append(sh.group.ID.Append(b)), sh.encodeChanges())
	})
}
