package main

import (
	"testing"

	"dynonode/internal/config"
)

func TestSettingsThatKeepMoreThanTheBudgetRaiseThePointOfShortage(t *testing.T) {
	const gib = 1 << 30
	cfg := config.Default()
	expect := func(want int) {
		t.Helper()
		if got := mostKept(cfg); got != want {
			t.Errorf("a node may keep %d bytes, want %d", got, want)
		}
	}
	expect(gib)
	cfg.MemtableBytes = 4 * gib
	expect(8 * gib)
	cfg.HintMode = config.HintsMemory
	expect(9 * gib)
}
