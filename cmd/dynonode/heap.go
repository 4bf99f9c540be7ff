package main

import (
	"os"
	"runtime/debug"
)

// budgetHeap keeps the heap within a budget, and lets it grow freely below that: most of
// what a node allocates lives for one request, so collecting seldom is nearly free. Go's
// own variables take precedence.
func budgetHeap(bytes int) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(bytes) / 8 * 7) // the rest is for what Go does not count
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(300)
	}
}
