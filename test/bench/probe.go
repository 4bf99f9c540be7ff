package main

import (
	"context"
	"fmt"
	"time"

	"dynonode/test/cluster"
)

const (
	probeInterval = 5 * time.Millisecond
	// normalRun is how many quick requests in a row show that latency is normal.
	normalRun = 50
	// normalFloor keeps a very quick idle cluster from making noise look like overload.
	normalFloor = 10 * time.Millisecond
)

// probe sends one SET or GET at a time, to each address in turn, until enough says so.
func probe(ctx context.Context, addrs []string, enough func(began time.Time, took time.Duration, failure string) bool) error {
	callers := make([]caller, len(addrs))
	for i, addr := range addrs {
		callers[i].addr = addr
		defer callers[i].close()
	}
	for n := 0; ; n++ {
		began := time.Now()
		failure := callers[n/2%len(callers)].call(setOrGet(n))
		if enough(began, time.Since(began), failure) {
			return nil
		}
		if err := sleep(ctx, probeInterval); err != nil {
			return err
		}
	}
}

// normalLatency returns the limit of normal latency, from an idle cluster.
func normalLatency(ctx context.Context, addrs []string) (time.Duration, error) {
	const samples = 300
	var latencies []time.Duration
	failed := failures{}
	err := probe(ctx, addrs, func(_ time.Time, took time.Duration, failure string) bool {
		if latencies = append(latencies, took); failure != "" {
			failed[failure]++
		}
		return len(latencies) == samples
	})
	if len(failed) > 0 {
		return 0, fmt.Errorf("the idle cluster gave errors: %v", failed)
	}
	return max(2*percentile(latencies, 99), normalFloor), err
}

// awaitNormalLatency returns when latency became normal, or the zero time if it did not.
func awaitNormalLatency(ctx context.Context, addrs []string, limit time.Duration) (since time.Time, err error) {
	r, deadline := recovery{limit: limit, need: normalRun}, time.Now().Add(cluster.Patience)
	err = probe(ctx, addrs, func(began time.Time, took time.Duration, failure string) bool {
		if r.observe(began, took, failure == "") {
			since = r.since
		}
		return !since.IsZero() || began.After(deadline)
	})
	return since, err
}

func slowestHealthCheck(nodes []*cluster.Node) (slowest time.Duration, err error) {
	for _, node := range nodes {
		began := time.Now()
		if _, err := node.Get("/healthz"); err != nil {
			return 0, err
		}
		slowest = max(slowest, time.Since(began))
	}
	return slowest, nil
}
