package main

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

// busy is clients that each send a pipeline as soon as the last has been answered.
type busy struct {
	addrs          []string
	clients, depth int
	// pipeline appends depth commands.
	pipeline func(to []byte, depth int) []byte
}

// randomly returns pipelines of the given commands in turn, on random ones of so many keys.
func randomly(keys int, names ...string) func([]byte, int) []byte {
	return func(to []byte, depth int) []byte {
		for i := range depth {
			if name := names[i%len(names)]; name == "SET" {
				to = appendCommand(to, name, key(rand.IntN(keys)), value)
			} else {
				to = appendCommand(to, name, key(rand.IntN(keys)))
			}
		}
		return to
	}
}

// served is what busy clients have got. A pipeline with a failure counts as that alone.
type served struct {
	requests int64
	took     time.Duration
	failed   failures
}

func (s served) rate() float64 { return float64(s.requests) / s.took.Seconds() }

// during runs the load for as long as work does.
func (b busy) during(work func() error) (served, error) {
	var stop atomic.Bool
	var mu sync.Mutex
	var clients sync.WaitGroup
	got, began := served{failed: failures{}}, time.Now()
	for client := range b.clients {
		clients.Go(func() {
			c := caller{addr: b.addrs[client%len(b.addrs)]}
			defer c.close()
			for commands := []byte(nil); !stop.Load(); {
				commands = b.pipeline(commands[:0], b.depth)
				failure := c.callMany(commands, b.depth)
				if mu.Lock(); failure == "" {
					got.requests += int64(b.depth)
				} else {
					got.failed[failure]++
				}
				mu.Unlock()
			}
		})
	}
	err := work()
	stop.Store(true)
	clients.Wait()
	got.took = time.Since(began)
	return got, err
}

func (b busy) run(ctx context.Context, span time.Duration) (served, error) {
	return b.during(func() error { return sleep(ctx, span) })
}
