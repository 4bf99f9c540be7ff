package e2e

import (
	"context"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
)

// load is clients that repeat a step in the background.
type load struct {
	t       *testing.T
	steps   atomic.Int64
	workers *errgroup.Group
	ctx     context.Context
	cancel  context.CancelFunc
}

func newLoad(t *testing.T) *load {
	ctx, cancel := context.WithCancel(t.Context())
	l := &load{t: t, cancel: cancel}
	l.workers, l.ctx = errgroup.WithContext(ctx)
	t.Cleanup(func() { _ = l.workers.Wait() }) // finish reports the error
	return l
}

// repeat calls step with 0, 1, 2 and so on, until the load ends or a step fails.
func (l *load) repeat(step func(i int) error) {
	l.workers.Go(func() error {
		for i := 0; l.ctx.Err() == nil; i++ {
			if err := step(i); err != nil {
				return err
			}
			l.steps.Add(1)
		}
		return nil
	})
}

// advance waits for n more steps.
func (l *load) advance(n int) {
	l.t.Helper()
	goal := l.steps.Load() + int64(n)
	eventually(l.t, func() error {
		if l.ctx.Err() != nil {
			l.finish()
		}
		return equal("steps of the load", min(l.steps.Load(), goal), goal)
	})
}

// finish ends the load, and returns how many steps it took.
func (l *load) finish() int {
	l.t.Helper()
	l.cancel()
	must(l.t, l.workers.Wait())
	return int(l.steps.Load())
}
