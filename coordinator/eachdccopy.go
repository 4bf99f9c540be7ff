package coordinator

import (
	"context"
	"slices"
	"time"

	"dynonode/coordinator/group"
	"dynonode/coordinator/request"
	"dynonode/coordinator/weak"
	"dynonode/gossip"
	"dynonode/internal/record"
	"dynonode/internal/wire"
	"dynonode/storage"
)

// copyBytes is about the most that the keys of one batch may weigh, so that they cross between data centres by its deadline.
const copyBytes = 256 << 10

// The copy of large collections may take copyTime longer for each copyBytes of them. Each step of it has a timeout of its own.
const copyTime = 250 * time.Millisecond

// countLight returns how many of requests, from the first on, have keys of up to about copyBytes. It goes by the local
// store, which has the keys of the reaper and of eviction, but not those of every client.
func (e *eachDC) countLight(requests []*Request) (n int) {
	if len(requests) < 2 || len(e.others) == 0 {
		return len(requests)
	}
	_, err := e.cfg.Store.Read(func(r *storage.Reader) {
		for size := 0; n < len(requests) && size < copyBytes; n++ {
			for _, key := range requests[n].Keys {
				found := r.Get(key)
				size += found.Delta().Size()
			}
		}
	})
	if err != nil { // the store has logged why
		return len(requests)
	}
	return n
}

// mayPassCeiling reports whether a data centre takes copies even if it is far past its quota. It could otherwise neither
// delete nor reap their keys. The home does, since it refuses the commands themselves.
func (e *eachDC) mayPassCeiling(dc string) bool { return dc == e.home || !e.adds }

// exported is a key as a data centre's steward has it.
type exported struct {
	request.Exported
	steward *gossip.Node
}

// copyKeys has the stewards of one data centre commit what those of another have of some keys.
func (e *eachDC) copyKeys(keys []record.Key, from, to string) *Error {
	source, err := e.export(from, keys, e.deadline.get())
	if err != nil {
		return err
	}
	var deltas []byte
	var large []record.Key
	var largeSource []exported
	elementBytes := 0
	for i, x := range source {
		if !x.Delta.Record.IsZero() {
			deltas = x.Delta.Append(deltas)
		}
		if x.Large {
			large = append(large, keys[i])
			largeSource = append(largeSource, x)
			elementBytes += x.ElementBytes
		}
	}
	// Even the first step may have to wait for the elements: they are shipped over the same link.
	extra := time.Duration(elementBytes/copyBytes) * copyTime
	deadline := e.deadline.get().Add(extra)
	if err := e.mergeInto(to, deltas, deadline); err != nil {
		return err
	}
	if err := e.copyElements(large, largeSource, to, deadline); err != nil {
		return err
	}
	if extra > 0 {
		e.deadline.extend(time.Now().Add(e.cfg.RequestTimeout))
	}
	return nil
}

// copyElements has a data centre's stewards fetch the elements that they lack of large collections. That
// cools the slots, so the last export has them confirmed onto a majority.
func (e *eachDC) copyElements(keys []record.Key, source []exported, to string, deadline time.Time) *Error {
	target, err := e.export(to, keys, deadline)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithDeadline(e.ctx, deadline)
	defer cancel()
	var fetched []record.Key
	for i, key := range keys {
		if target[i].Digest == source[i].Digest {
			continue
		}
		if target[i].AtCeiling && !e.mayPassCeiling(to) {
			return request.ErrFull
		}
		if err := e.cfg.Repair.Fetch(ctx, target[i].steward, source[i].steward, key); err != nil {
			return request.Refused(err)
		}
		fetched = append(fetched, key)
	}
	_, err = e.export(to, fetched, deadline)
	return err
}

// export returns the state of keys in a data centre, in their order.
func (e *eachDC) export(dc string, keys []record.Key, deadline time.Time) ([]exported, *Error) {
	layout := e.groups.In(e.view, dc)
	if len(layout.Groups) == 0 {
		return nil, errMoving
	}
	indexes := map[*group.Group][]int{}
	var groups []*group.Group
	for i, key := range keys {
		g := layout.Of(key.Slot())
		if indexes[g] == nil {
			groups = append(groups, g)
		}
		indexes[g] = append(indexes[g], i)
	}

	found := make([]exported, len(keys))
	return found, inParallel(groups, func(g *group.Group) *Error {
		task := request.Task{Kind: request.Export}
		for _, i := range indexes[g] {
			task.Keys = append(task.Keys, keys[i])
		}
		call := e.sender.Finish(g, task, deadline)
		steward := e.view.Node(call.Steward)
		if call.Err != nil {
			return call.Err
		}
		if call.Result.Status != request.Done || steward == nil {
			return errMoving
		}
		in := wire.NewReader(call.Result.Body)
		for _, i := range indexes[g] {
			found[i] = exported{request.ReadExported(in), steward}
		}
		if in.Close() != nil {
			return request.Refused(in.Err())
		}
		return nil
	})
}

// mergeInto has the stewards of a data centre commit deltas that were read under the view, or only delete.
func (e *eachDC) mergeInto(dc string, deltas []byte, deadline time.Time) *Error {
	layout := e.groups.In(e.view, dc)
	if len(deltas) == 0 || len(layout.Groups) == 0 {
		return nil
	}
	shares, err := weak.ByGroup(layout, deltas)
	if err != nil {
		return request.Refused(err)
	}
	groups := slices.DeleteFunc(slices.Clone(layout.Groups), func(g *group.Group) bool { return shares[g] == nil })
	return inParallel(groups, func(g *group.Group) *Error {
		merge := request.Task{Kind: request.Merge, Epoch: e.view.Epoch, Deltas: shares[g], PastCeiling: e.mayPassCeiling(dc)}
		switch result, err := e.sender.Do(g, merge, deadline); {
		case err != nil:
			return err
		case result.Status == request.Full:
			return request.ErrFull
		case result.Status != request.Done:
			return errMoving
		}
		return nil
	})
}
