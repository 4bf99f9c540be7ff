package coordinator

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"dynonode/coordinator/group"
	"dynonode/coordinator/keyspace"
	"dynonode/coordinator/request"
	"dynonode/coordinator/sender"
	"dynonode/coordinator/txn"
	"dynonode/gossip"
	"dynonode/internal/record"
	"dynonode/ring"
)

// This file has the commands over a whole database.

// Scan returns about count keys of db from cursor on, and the cursor to go on
// from, which is zero at the end.
func (c *Coordinator) Scan(level Level, db uint8, cursor uint64, count int) ([]Listed, uint64, error) {
	keys, next, err := c.surveyAt(level).Scan(db, cursor, count)
	return keys, next, asError(err)
}

// LocalScan is Scan over this node's own copy.
func (c *Coordinator) LocalScan(db uint8, cursor uint64, count int) ([]Listed, uint64, error) {
	if c.holdsBack() {
		return nil, 0, request.ErrNotReady
	}
	keys, next, err := keyspace.Survey(c.keyspace.Local).Scan(db, cursor, count)
	return keys, next, asError(err)
}

// Census counts the keys of the whole cluster.
func (c *Coordinator) Census(level Level) ([record.Databases]Census, error) {
	return c.CensusOf(level, ring.AllSlots())
}

// CensusOf counts the keys of some slots.
func (c *Coordinator) CensusOf(level Level, slots *ring.SlotSet) ([record.Databases]Census, error) {
	totals, err := c.surveyAt(level).Count(slots)
	return totals.Census, asError(err)
}

// LocalCensus counts the keys of this node's copy, expired ones included.
func (c *Coordinator) LocalCensus() (census [record.Databases]Census) {
	for db, count := range c.cfg.Store.Census() {
		census[db] = Census(count)
	}
	return census
}

// asError keeps a nil *Error from becoming an error that is not nil.
func asError(err *Error) error {
	if err == nil {
		return nil
	}
	return err
}

// surveyAt returns the survey of the local data centre at a level. It starts again if a node that
// it asks fails.
func (c *Coordinator) surveyAt(level Level) keyspace.Survey {
	return func(q keyspace.Listing) ([]keyspace.Inventory, *Error) {
		deadline := time.Now().Add(c.cfg.RequestTimeout)
		var backoff sender.Backoff
		for try := 0; ; try++ {
			view, err := c.view()
			if err != nil {
				return nil, err
			}
			sources, err := c.sourcesOf(view, level, q.Slots, try, deadline)
			if err != nil && !errors.Is(err, errMoving) {
				return nil, err
			}
			if err == nil {
				inventories, cause := c.keyspace.Ask(view, level, sources, q)
				if cause == nil {
					return inventories, nil
				}
				err = request.Refused(cause)
			}
			if !backoff.Wait(deadline) {
				return nil, err
			}
		}
	}
}

// sourcesOf returns the node to ask about each of slots. At a quorum that is the steward, once it has
// shown that it still is one: no other replica is sure to have merged the last entry. Otherwise each try asks the next replica.
func (c *Coordinator) sourcesOf(view *gossip.View, level Level, slots *ring.SlotSet, try int, deadline time.Time) (keyspace.Sources, *Error) {
	var mu sync.Mutex
	sources := keyspace.Sources{}
	return sources, inParallel(c.groups.Local(view).Overlapping(slots), func(g *group.Group) *Error {
		source, err := c.sourceOf(g.Under(view), level, try, deadline)
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		sources.Add(source, g, slots)
		return nil
	})
}

func (c *Coordinator) sourceOf(members *group.Members, level Level, try int, deadline time.Time) (*gossip.Node, *Error) {
	if level == One || c.reads.ReadsAlone(members) {
		nodes := members.Nearest(members.Candidates, 0)
		if len(nodes) == 0 {
			return nil, request.ErrNoReplica
		}
		return nodes[try%len(nodes)], nil
	}
	call := c.sender.Finish(members.Group, request.Task{Kind: request.Barrier}, deadline)
	steward := members.View.Node(call.Steward)
	if call.Err == nil && (call.Result.Status != request.Done || steward == nil) {
		return nil, errMoving
	}
	return steward, call.Err
}

// Flush empties databases, group by group.
func (c *Coordinator) Flush(level Level, dbs record.DBSet) error {
	var mu sync.Mutex
	var begun atomic.Bool
	for slots := ring.AllSlots(); !slots.Empty(); {
		view, err := c.view()
		if err != nil {
			return err
		}
		o := txn.Options{Level: level}
		layout := c.groups.Local(view)
		if level == EachSafeQuorum {
			o = c.inEachDC(view, time.Time{}).options()
			layout = c.groups.In(view, o.DC)
		}
		stored := func(effects txn.Effects) *Error {
			begun.Store(true)
			if level != EachSafeQuorum {
				return nil
			}
			return c.inEachDC(view, time.Now().Add(c.cfg.RequestTimeout)).spread(effects)
		}

		moved := new(ring.SlotSet)
		err = inParallel(layout.Overlapping(slots), func(g *group.Group) *Error {
			own := *slots
			own.Intersect(&g.Slots)
			o := o
			o.Deadline = time.Now().Add(c.cfg.RequestTimeout)
			end := c.running.add()
			left, err := c.txns.Flush(g, &own, dbs, o, stored)
			end()
			mu.Lock()
			defer mu.Unlock()
			for slot := range left.All() {
				moved.Add(slot)
			}
			if err != nil && err.Code == Uncertain {
				begun.Store(true)
			}
			return err
		})
		if err != nil && begun.Load() {
			return &Error{Code: Uncertain, Reason: "only a part of the keys is known to be flushed: " + err.Reason}
		}
		if err != nil {
			return err
		}
		slots = moved
	}
	return nil
}
