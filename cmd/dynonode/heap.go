package main

import (
	"os"
	"runtime/debug"

	"dynonode/internal/config"
	"dynonode/internal/headroom"
	"dynonode/internal/node"
)

// budgetHeap keeps the heap of a process with so many nodes within their budget, and lets it grow freely below
// that: most of what a node allocates lives for one request, so collecting seldom is nearly free. Go's
// own variables take precedence.
//
// Large requests are refused only past a ceiling: what the nodes may keep, plus the most that one request may
// ask for. So one at a time can go up to its limits, even if those are above the budget.
func budgetHeap(cfg node.Config, nodes int) {
	largestRequest := max(cfg.Limits.MaxOutputBytes, cfg.Limits.MaxValueBytes, cfg.Limits.ScriptBytes)
	headroom.SetCeiling(nodes*mostKept(cfg) + largestRequest)

	budget := nodes * cfg.Memory
	useHugePages(min(budget/4*3, 1<<30))
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(budget) / 8 * 7) // the rest is for what Go does not count
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(300)
	}
}

// mostKept returns how much heap a node may keep between requests. That is its budget, unless other settings ask for more.
func mostKept(cfg node.Config) int {
	kept := max(cfg.Memory, 2*cfg.MemtableBytes) // the table grows by half, and a flush needs room too
	if cfg.HintMode == config.HintsMemory {
		kept += cfg.HintMaxBytes
	}
	return kept
}
