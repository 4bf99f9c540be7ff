package node

import (
	"log/slog"
	"strings"
	"testing"
)

func TestEventsAreBoundedAndKeepNoSecret(t *testing.T) {
	var log eventLog
	logger := log.tap(slog.New(slog.DiscardHandler)).With("peer", "b")
	for i := range 2 * maxEvents {
		logger.Info("filler", "i", i)
	}
	logger.Error("long", "err", strings.Repeat("é", maxEventBytes))
	for range 3 {
		logger.Debug("unseen")
		logger.Warn("refused", "password", "hunter2", "tries", 1)
	}
	events := log.all()
	if len(events) != maxEvents {
		t.Fatalf("%d events are kept", len(events))
	}
	if long := events[maxEvents-2]; len(long.Details) > maxEventBytes+len("…") {
		t.Errorf("got %+v", long)
	}
	if last := events[maxEvents-1]; last.Level != "WARN" || last.Details != "peer=b tries=1" || last.Count != 3 {
		t.Errorf("got %+v", last)
	}
}
