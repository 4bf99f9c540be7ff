package main

import (
	"context"
	"slices"
	"sync"
	"time"
)

// tally is what some clients have seen during a period.
type tally struct {
	latencies []time.Duration
	failed    failures
	// gap is the longest that any one client went without a success.
	gap time.Duration
}

// recorder keeps a tally. A request counts in the period in which it ends.
type recorder struct {
	mu          sync.Mutex
	tally       tally
	lastSuccess []time.Time // of each client
}

func newRecorder(clients int, now time.Time) *recorder {
	return &recorder{tally: tally{failed: failures{}}, lastSuccess: slices.Repeat([]time.Time{now}, clients)}
}

func (r *recorder) record(client int, due, now time.Time, failure string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tally.latencies = append(r.tally.latencies, now.Sub(due))
	if failure != "" {
		r.tally.failed[failure]++
		return
	}
	r.tally.gap = max(r.tally.gap, now.Sub(r.lastSuccess[client]))
	r.lastSuccess[client] = now
}

// take ends the period. A gap that is still open counts as far as it has come.
func (r *recorder) take(now time.Time) tally {
	r.mu.Lock()
	defer r.mu.Unlock()
	ended := r.tally
	for _, last := range r.lastSuccess {
		ended.gap = max(ended.gap, now.Sub(last))
	}
	r.tally = tally{failed: failures{}}
	return ended
}

// steady is clients that each send a command every interval, spread over addrs.
type steady struct {
	addrs    []string
	clients  int
	interval time.Duration
	command  func(client, n int) []byte
}

// start runs the load until stop. Latency counts from when a request was due, so a
// stall also shows in the requests that it kept from being sent.
func (s steady) start(ctx context.Context) (seen *recorder, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	began := time.Now()
	seen = newRecorder(s.clients, began)
	var clients sync.WaitGroup
	for client := range s.clients {
		clients.Go(func() {
			c := caller{addr: s.addrs[client%len(s.addrs)]}
			defer c.close()
			due := began.Add(s.interval * time.Duration(client) / time.Duration(s.clients))
			for n := 0; sleep(ctx, time.Until(due)) == nil; n, due = n+1, due.Add(s.interval) {
				failure := c.call(s.command(client, n))
				seen.record(client, due, time.Now(), failure)
			}
		})
	}
	return seen, func() {
		cancel()
		clients.Wait()
	}
}
