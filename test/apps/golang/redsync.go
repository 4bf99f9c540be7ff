package main

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"
)

// useRedsync has two contenders on each node add to a count that only the lock
// protects. The cluster is one server to redsync, so each has a single pool.
func useRedsync(ctx context.Context) {
	const perNode, turns = 2, 10
	first := redis.NewClient(&redis.Options{Addr: nodes[0]})
	defer first.Close()
	check(first.Set(ctx, "count", 0, 0).Err())

	var holders atomic.Int32
	var contenders sync.WaitGroup
	for i := range perNode * len(nodes) {
		contenders.Go(func() {
			client := redis.NewClient(&redis.Options{Addr: nodes[i%len(nodes)]})
			defer client.Close()
			mutex := redsync.New(goredis.NewPool(client)).NewMutex("lock")
			for range turns {
				lock(ctx, mutex)
				expect(holders.Add(1), 1)
				check(client.Set(ctx, "count", must(client.Get(ctx, "count").Int())+1, 0).Err())
				expect(must(mutex.ExtendContext(ctx)), true)
				holders.Add(-1)
				expect(must(mutex.UnlockContext(ctx)), true)
			}
		})
	}
	contenders.Wait()
	expect(must(first.Get(ctx, "count").Int()), perNode*len(nodes)*turns)
}

// lock goes on when redsync has used up its tries on a lock that others held.
func lock(ctx context.Context, mutex *redsync.Mutex) {
	for {
		err := mutex.LockContext(ctx)
		if _, taken := errors.AsType[*redsync.ErrTaken](err); !taken && !errors.Is(err, redsync.ErrFailed) {
			check(err)
			return
		}
	}
}
