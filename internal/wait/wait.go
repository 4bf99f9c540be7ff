// Package wait is for loops that rest between their rounds, are woken for work, or try again
// until they succeed.
package wait

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

// A wait shorter than firstWarning is normal when nodes start together.
const firstWarning, warningPause = 3 * time.Second, 10 * time.Second

// For waits for d or until ctx ends, and reports whether ctx is still live.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// Signal wakes the reader of c, which has room for one, now or when it next looks.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Warning returns a function to call with the reason of each failed try. It logs message
// once the wait has grown long, and then now and again. A cancellation is no reason.
func Warning(logger *slog.Logger, message string) func(reason error) {
	next := time.Now().Add(firstWarning)
	return func(reason error) {
		if time.Now().After(next) && !errors.Is(reason, context.Canceled) {
			next = time.Now().Add(warningPause)
			logger.Warn(message, "reason", reason)
		}
	}
}
