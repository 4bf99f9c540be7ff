package main

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// median returns the middle of what field picks from items, which must not be empty.
func median[T any](items []T, field func(T) float64) float64 {
	values := make([]float64, len(items))
	for i, item := range items {
		values[i] = field(item)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// percentile returns the value of the nearest rank, and zero if there are no values.
func percentile[T cmp.Ordered](values []T, percent float64) (value T) {
	if len(values) == 0 {
		return value
	}
	rank := int(math.Ceil(percent * float64(len(values)) / 100))
	return slices.Sorted(slices.Values(values))[max(rank, 1)-1]
}

// recovery finds the moment from which latency is normal: the start of the first
// unbroken run of requests that succeed within a limit.
type recovery struct {
	limit time.Duration
	need  int

	run   int
	since time.Time
}

// observe takes the next request, and reports whether the run is complete.
func (r *recovery) observe(began time.Time, took time.Duration, ok bool) bool {
	if !ok || took > r.limit {
		r.run = 0
		return false
	}
	if r.run++; r.run == 1 {
		r.since = began
	}
	return r.run >= r.need
}
