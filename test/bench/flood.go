package main

import (
	"context"
	"errors"
	"maps"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// floodTick is how often a connection that is not held back sends what is due.
	floodTick = 20 * time.Millisecond
	// sendBuffer is small, so that what the server has not taken is not counted as sent.
	sendBuffer = 16 << 10
	// pairsPerWrite bounds a write, so that a connection that lags still varies its keys.
	pairsPerWrite = 1024
)

// flood is pipelined load over many connections, with counts of what became of it.
type flood struct {
	script *script
	conns  []*conn

	sent, succeeded atomic.Int64
	// writing is the time that all connections have spent in writes, in nanoseconds.
	writing atomic.Int64
	readers sync.WaitGroup
	reading atomic.Int64 // connections that may still get replies
	closed  atomic.Bool

	mu     sync.Mutex
	failed failures
}

func newFlood(s *script, addrs []string, connections int) (*flood, error) {
	f := &flood{script: s, failed: failures{}}
	for i := range connections {
		c, err := dial(addrs[i%len(addrs)])
		if err == nil {
			f.conns, err = append(f.conns, c), c.SetWriteBuffer(sendBuffer)
		}
		if err != nil {
			f.close()
			return nil, err
		}
	}
	return f, nil
}

// saturate keeps depth commands in flight on each connection for span, and returns
// the successes a second.
func (f *flood) saturate(ctx context.Context, depth int, span time.Duration) (float64, error) {
	var group errgroup.Group
	began := time.Now()
	for _, c := range f.conns {
		group.Go(func() error {
			err := c.SetDeadline(began.Add(span + replyTimeout))
			for err == nil && ctx.Err() == nil && time.Since(began) < span {
				_, err = c.Write(f.script.pick(depth / 2))
				for i := 0; err == nil && i < depth; i++ {
					err = f.receive(c)
				}
			}
			return err
		})
	}
	err := errors.Join(group.Wait(), ctx.Err())
	return float64(f.succeeded.Load()) / time.Since(began).Seconds(), err
}

// offer sends rate commands a second for span, whether or not replies come. What a
// full socket holds back stays due, and is unsent at the end. Replies are counted
// until close.
func (f *flood) offer(ctx context.Context, rate float64, span time.Duration) error {
	var senders sync.WaitGroup
	began := time.Now()
	for _, c := range f.conns {
		f.reading.Add(1)
		f.readers.Go(func() { f.receiveAll(c) })
		senders.Go(func() {
			if err := f.send(ctx, c, rate/float64(len(f.conns)), began, span); err != nil {
				c.Close() // its reader counts the failure
			}
		})
	}
	senders.Wait()
	return sleep(ctx, span-time.Since(began))
}

func (f *flood) send(ctx context.Context, c *conn, rate float64, began time.Time, span time.Duration) error {
	if err := c.SetWriteDeadline(began.Add(span)); err != nil {
		return err
	}
	for sent := 0; time.Since(began) < span && ctx.Err() == nil; {
		horizon := min(time.Since(began)+floodTick, span)
		for due := int(rate * horizon.Seconds() / 2); sent < due; {
			batch, wrote := f.script.pick(min(due-sent, pairsPerWrite)), time.Now()
			size, err := c.Write(batch)
			f.writing.Add(int64(time.Since(wrote)))
			f.sent.Add(f.script.commands(size))
			if errors.Is(err, os.ErrDeadlineExceeded) {
				return nil
			} else if err != nil {
				return err
			}
			sent += size / f.script.pairSize
		}
		time.Sleep(horizon - time.Since(began))
	}
	return nil
}

func (f *flood) receiveAll(c *conn) {
	defer f.reading.Add(-1)
	for f.receive(c) == nil {
	}
	if !f.closed.Load() {
		f.fail(brokenConnection)
	}
}

func (f *flood) receive(c *conn) error {
	refusal, err := readReply(c.replies)
	if refusal != "" {
		f.fail(refusal)
	} else if err == nil {
		f.succeeded.Add(1)
	}
	return err
}

func (f *flood) fail(kind string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failed[kind]++
}

func (f *flood) failures() failures {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.failed)
}

// unanswered returns how many commands were sent and have no reply yet.
func (f *flood) unanswered() int64 {
	left := f.sent.Load() - f.succeeded.Load()
	for kind, count := range f.failures() {
		if kind != brokenConnection {
			left -= count
		}
	}
	return left
}

// drain waits until every command has its reply, or none has come for a few seconds.
// It returns when the last one came.
func (f *flood) drain(ctx context.Context) time.Time {
	const silence = 5 * time.Second
	left, lastReply := f.unanswered(), time.Now()
	for left > 0 && f.reading.Load() > 0 && time.Since(lastReply) < silence && sleep(ctx, floodTick) == nil {
		if now := f.unanswered(); now < left {
			left, lastReply = now, time.Now()
		}
	}
	return lastReply
}

func (f *flood) close() {
	f.closed.Store(true)
	for _, c := range f.conns {
		c.Close()
	}
	f.readers.Wait()
}
