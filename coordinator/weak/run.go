package weak

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"dynonode/coordinator/group"
	"dynonode/coordinator/overlay"
	"dynonode/coordinator/paxos"
	"dynonode/coordinator/request"
	"dynonode/coordinator/sender"
	"dynonode/gossip"
	"dynonode/internal/command"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/storage"
)

// Run has one replica of a group run requests in order. It returns those that are left: all of them
// if the group has been retired, or else those from one that is too long for a batch. With hinted,
// they are puts, and hints for the replicas that are Down must make up a quorum.
func (s *Service) Run(g *group.Group, requests []*request.Request, hinted bool, deadline time.Time) (rest []*request.Request, status request.Status) {
	members := s.Caller.Members(g)
	// Updates go to one replica, so that they see each other for as long as it can be reached.
	nodes := slices.DeleteFunc(members.Stewards(), func(node *gossip.Node) bool { return !node.Reachable() })
	if !slices.ContainsFunc(requests, func(r *request.Request) bool { return r.Kind == command.Update }) {
		nodes = members.Nearest(nodes, 0)
	}

	failure := request.ErrNoReplica
	for _, node := range nodes {
		var err error
		if node.Peer == nil {
			rest, err = s.runHere(members, requests, hinted, deadline)
		} else {
			rest, err = s.runAt(node, members, requests, hinted, deadline)
		}
		switch {
		case err == nil && len(rest) > 0:
			return rest, request.Long
		case err == nil:
			return nil, request.Done
		case errors.Is(err, peer.ErrStale):
			return requests, request.Moved
		}
		failure = request.Refused(fmt.Errorf("no replica could run the command (%s: %w)", node.Name, err))
	}
	request.Fail(requests, failure)
	return nil, request.Done
}

// runAt returns an error only if nothing was stored.
func (s *Service) runAt(node *gossip.Node, members *group.Members, requests []*request.Request, hinted bool, deadline time.Time) ([]*request.Request, error) {
	m := peer.Message{Op: peer.OpWeak, Epoch: members.View.Epoch, Deadline: deadline}
	m.Payload = request.AppendRequests(wire.AppendBool(members.ID.Append(nil), hinted), requests)
	outcomes, err := s.Caller.Call(node, m)
	switch {
	case err == nil:
		return request.ReadOutcomes(outcomes, requests), nil
	case group.NeverRan(err) || !request.AnyWrites(requests):
		return nil, err
	}
	request.Fail(requests, request.InDoubt(fmt.Errorf("%s did not answer (%w)", node.Name, err)))
	return nil, nil
}

// returnMargin is the time that a replica leaves for its answer to get back.
const returnMargin = 50 * time.Millisecond

func (s *Service) handleRun(_ context.Context, m peer.Message) (outcomes []byte, _ error) {
	in := wire.NewReader(m.Payload)
	id := paxos.ReadGroupID(in)
	hinted := in.Bool()
	commands := request.ReadCommands(in)
	members, err := s.Replica.Admit(id, 0)
	if err := cmp.Or(in.Close(), err); err != nil {
		return nil, err
	}
	requests := make([]*request.Request, len(commands))
	for i := range commands {
		requests[i] = new(commands[i].Request())
	}
	rest, err := s.runHere(members, requests, hinted, m.Deadline.Add(-returnMargin))
	if err != nil {
		return nil, err
	}
	for _, r := range requests[:len(requests)-len(rest)] {
		if r.Err != nil {
			outcomes = request.AppendError(outcomes, r.Err)
		} else {
			outcomes = request.AppendReply(outcomes, r.Reply, &r.Sequel)
		}
	}
	return outcomes, nil
}

// runHere runs requests and merges their deltas in one step, so that no other command comes between.
// It returns an error only if nothing was stored.
func (s *Service) runHere(members *group.Members, requests []*request.Request, hinted bool, deadline time.Time) (rest []*request.Request, err error) {
	s.Store.Fetch(request.KeysOf(requests))
	s.Store.FetchElements(request.ElementsOf(requests))
	if !request.AnyWrites(requests) {
		var refusal error
		_, err := s.Store.Read(func(r *storage.Reader) { rest, _, refusal = s.execute(r, members, requests) })
		return rest, cmp.Or(err, refusal)
	}

	s.awaitEviction(requests, deadline)
	w := &write{Service: s, members: members, issued: members.View.Epoch}
	logged := false
	seq, err := s.Store.Write(deadline, func(store *storage.Writer) (err error) {
		rest, w.deltas, err = s.execute(&store.Reader, members, requests)
		if err := cmp.Or(err, store.Err()); err != nil || len(w.deltas) == 0 {
			return err
		}
		if hinted {
			if err := w.reserveHints(); err != nil {
				return err
			}
		}
		err = store.Merge(storage.Prompt, w.deltas, w.issued)
		logged = err == nil
		return err
	})
	if err != nil {
		w.reservation.Cancel()
		if !logged {
			return nil, err
		}
		request.Fail(requests, request.InDoubt(err)) // the store has broken down, and replays its log
		return nil, nil
	}
	if len(w.deltas) == 0 {
		return rest, nil
	}
	w.merged = seq
	if failure := w.spread(true, deadline); failure != nil {
		request.Fail(requests, failure)
		return nil, nil
	}
	return rest, nil
}

// awaitEviction holds up requests that add data while the store is crowded, for up to a quarter of their time.
func (s *Service) awaitEviction(requests []*request.Request, deadline time.Time) {
	adds := func(r *request.Request) bool { return r.Spec.MayAdd(r.Args) }
	var backoff sender.Backoff
	for s.Store.Crowded() && slices.ContainsFunc(requests, adds) {
		if !backoff.Wait(deadline.Add(-s.RequestTimeout * 3 / 4)) {
			return
		}
	}
}

func (s *Service) execute(r *storage.Reader, members *group.Members, requests []*request.Request) (rest []*request.Request, deltas []byte, _ error) {
	if !s.Replica.Current(members.ID) {
		return nil, nil, peer.ErrStale
	}
	setup := s.Setup(members.View)
	setup.Writer = s.writerFor(members.ID.Placement)
	setup.KeepExpired = true
	setup.Usable = func(key record.Key) bool { return members.Slots.Has(key.Slot()) }
	o := overlay.Open(r, setup)
	defer o.Close()

	for i, req := range requests {
		req.Err = nil
		if slices.ContainsFunc(req.Keys, func(key record.Key) bool { return !setup.Usable(key) }) {
			return requests[i:], o.AppendDeltas(nil), nil
		}
		switch outcome := o.RunHere(req); outcome {
		case overlay.Ran:
		case overlay.Long:
			return requests[i:], o.AppendDeltas(nil), nil
		case overlay.Damaged: // another replica may have the key
			return nil, nil, storage.ErrDamaged
		default:
			req.Err = outcome.Error()
		}
	}
	return nil, o.AppendDeltas(nil), nil
}
