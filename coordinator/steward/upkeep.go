package steward

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"dynonode/coordinator/group"
	"dynonode/coordinator/paxos"
	"dynonode/coordinator/request"
	"dynonode/gossip"
	"dynonode/internal/wait"
	"dynonode/storage"
)

// This file looks after the groups that no client is using.

const upkeepInterval = 500 * time.Millisecond

// runUpkeep has a steward finish what a replica is left with: an entry whose fate it does not know,
// or a transaction. A steward that dies just after a commit would otherwise keep an acknowledged write
// from the other data centres until the next request. It also forgets groups that have ended.
func (s *Service) runUpkeep() {
	stuck := map[paxos.GroupID]paxos.Position{}
	gone := map[paxos.GroupID]time.Time{}
	for wait.For(s.ctx, upkeepInterval) {
		view := s.Caller.View()
		if view == nil {
			continue
		}
		before := stuck
		stuck = map[paxos.GroupID]paxos.Position{}
		var due []paxos.GroupID
		// A store that cannot be read has logged why.
		_, _ = s.Store.Update(func(w *storage.Writer) {
			for _, id := range w.Groups() {
				if !group.Has(view, id.Placement) && id.Placement < view.PlacementEpoch {
					s.forgetInTime(w, id, gone)
					continue
				}
				state := w.Group(id)
				if state.Unmerged() == nil && len(state.Table.Txns()) == 0 {
					continue
				}
				stuck[id] = state.Position
				if before[id] == state.Position {
					due = append(due, id)
				}
			}
		})
		s.advance(view, due)

		s.mu.Lock()
		maps.DeleteFunc(s.searches, func(_ paxos.GroupID, c *search) bool { return c.finished() })
		s.mu.Unlock()
	}
}

// forgetInTime drops a group that has left the roster, once no sender can still be repeating to it.
func (s *Service) forgetInTime(w *storage.Writer, id paxos.GroupID, gone map[paxos.GroupID]time.Time) {
	since, known := gone[id]
	if !known {
		gone[id] = time.Now()
	} else if time.Since(since) > 2*s.RequestTimeout {
		w.ForgetGroup(id)
		delete(gone, id)
	}
}

// advance has the stewards of some groups commit an entry. Its callers see for themselves whether that worked.
func (s *Service) advance(view *gossip.View, ids []paxos.GroupID) {
	var calls errgroup.Group
	calls.SetLimit(sealsAtOnce)
	for _, id := range ids {
		if g := s.Caller.Find(view, id); g != nil {
			calls.Go(func() error {
				_, _ = s.Sender.Do(g, request.Task{Kind: request.Advance}, time.Now().Add(s.RequestTimeout))
				return nil
			})
		}
	}
	_ = calls.Wait() // none fails
}

// Drain returns once the replica keeps no entry and no hold that will be behind the write barrier after the purge's next step.
// A takeover could merge such an entry again, after the tombstone that killed its value is gone. So could a replay
// of the log, which is why the groups of earlier placements must be gone from that too.
func (s *Service) Drain(ctx context.Context, view *gossip.View) error {
	reloads := s.Store.Reloads()
	if err := s.awaitOldEntries(ctx, view); err != nil {
		return err
	}
	if s.drainedPlacement.Load() == view.PlacementEpoch {
		return nil
	}
	// The log still has the last entries of the groups that are forgotten. If the node has given their slots
	// up, it has no tombstones to sweep there, and may have no other cause for a checkpoint.
	if err := s.Store.SaveRemovals(ctx, reloads); err != nil {
		return err
	}
	s.drainedPlacement.Store(view.PlacementEpoch)
	return nil
}

// awaitOldEntries returns once the replica has in memory only groups of the present placement, and in those
// no entry or hold from before the purge's latest step.
func (s *Service) awaitOldEntries(ctx context.Context, view *gossip.View) error {
	barrier := view.PurgeState.Latest().Epoch
	isOld := func(e *paxos.Entry) bool {
		return e != nil && e.Epoch <= barrier && (len(e.Deltas) > 0 || len(e.Begun) > 0)
	}
	isOldHold := func(txn *paxos.Txn) bool { return txn.Kind != paxos.Decision && txn.Epoch <= barrier }

	for pause := noticeDelay; ; pause = min(2*pause, upkeepInterval) {
		var old []paxos.GroupID
		_, err := s.Store.Read(func(r *storage.Reader) {
			for _, id := range r.Groups() {
				state := r.Group(id)
				ended := id.Placement < view.PlacementEpoch
				if ended || isOld(state.Previous) || isOld(state.Pending) || slices.ContainsFunc(state.Table.Txns(), isOldHold) {
					old = append(old, id)
				}
			}
		})
		if err != nil || len(old) == 0 {
			return err
		}
		s.advance(view, old) // a group that has ended is forgotten in time
		if !wait.For(ctx, pause) {
			return ctx.Err()
		}
	}
}
