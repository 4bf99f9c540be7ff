// Package server serves Redis clients: it turns each connection's bytes into
// batches of requests for the cluster, and their answers into replies.
//
//	socket → input → framer → batch ⇒ Cluster.Do ⇒ output → socket
//
// Each connection has one goroutine. Its replies keep the order of its
// requests, and a batch is answered before the next one starts, so a client
// that stops reading stops being served and costs one batch of replies. A
// subscriber has a second goroutine while there are messages to write.
//
// No mutex is held across I/O or a wait, so the package runs under
// testing/synctest. Package time is used for deadlines only.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"dynonode/internal/access"
	"dynonode/internal/resp"
	"dynonode/internal/script"
)

const (
	// shutdownGrace is how long, after Shutdown, a connection goes on with the
	// requests it has read, and how long a write of replies may then take.
	shutdownGrace = time.Second
	// acceptPause is the wait when the process has no room for a connection.
	acceptPause = 50 * time.Millisecond
)

// Server accepts client connections and serves them.
type Server struct {
	cfg      Config
	cluster  Cluster
	metrics  *metrics
	scripts  *script.Engine
	broker   broker
	slow     slowLog
	started  time.Time
	settings map[string]string
	users    *access.Directory
	// limits is for clients that have logged in, guestLimits for the rest.
	limits, guestLimits resp.Limits

	// stopBy is set by Shutdown, to the end of the grace.
	stopBy     atomic.Pointer[time.Time]
	goroutines sync.WaitGroup
	// running ends with Shutdown.
	running context.Context
	stop    context.CancelFunc

	mu        sync.Mutex
	listeners []net.Listener
	conns     map[int64]*conn
	lastID    int64
}

// New returns a Server that sends its clients' commands to cluster.
func New(cfg Config, cluster Cluster) *Server {
	cfg = cfg.withDefaults()
	s := &Server{
		cfg: cfg, cluster: cluster, started: cfg.Now(), settings: settingsOf(cfg),
		metrics: newMetrics(cfg.Metrics),
		users:   access.NewDirectory(cfg.Password, cfg.Users),
		conns:   map[int64]*conn{},
		limits: resp.Limits{
			Arguments: cfg.Limits.MaxArguments, ValueBytes: cfg.Limits.MaxValueBytes,
			InlineBytes: cfg.Limits.MaxInlineBytes, RequestBytes: cfg.Limits.MaxInputBytes,
		},
	}
	s.scripts = s.newScripts()
	s.running, s.stop = context.WithCancel(context.Background())
	s.guestLimits = resp.Limits{
		Arguments: 10, ValueBytes: 16 << 10, InlineBytes: s.limits.InlineBytes, RequestBytes: 256 << 10,
		Unauthenticated: true,
	}
	return s
}

// Serve accepts connections until Shutdown, and then returns nil. It closes
// the listener.
func (s *Server) Serve(listener net.Listener) error {
	defer listener.Close()
	if !s.track(listener) {
		return nil
	}
	defer s.goroutines.Done()
	for warned := false; ; {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			warned = false
			s.goroutines.Go(func() { s.serveSocket(socket) })
		case s.stopping():
			return nil
		case !isShortage(err):
			return fmt.Errorf("accept a client: %w", err)
		default:
			if !warned {
				s.cfg.Logger.Warn("cannot accept clients for now", "err", err)
			}
			warned = true
			time.Sleep(acceptPause)
		}
	}
}

func isShortage(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) ||
		errors.Is(err, syscall.ENOBUFS) || errors.Is(err, syscall.ENOMEM)
}

// track makes Shutdown close the listener and wait for its loop, unless it is
// too late for that.
func (s *Server) track(listener net.Listener) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopping() {
		return false
	}
	s.listeners = append(s.listeners, listener)
	s.goroutines.Add(1)
	return true
}

func (s *Server) serveSocket(socket net.Conn) {
	defer socket.Close()
	c := newConn(s, socket)
	if !s.admit(c) {
		s.metrics.failed(overLimit)
		if !c.handshake(longLinger) {
			return
		}
		_ = socket.SetWriteDeadline(time.Now().Add(shortLinger)) // the write reports a dead socket
		if _, err := socket.Write(resp.AppendError(nil, "ERR max number of clients reached")); err == nil {
			c.linger(shortLinger)
		}
		return
	}
	if c.handshake(guestLife) {
		c.serve()
	}
	s.forget(c)
	c.linger(c.lingerFor)
}

func (s *Server) admit(c *conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns) >= s.cfg.Limits.MaxClients {
		s.metrics.refused.Add(1)
		return false
	}
	s.lastID++
	c.id, s.conns[s.lastID] = s.lastID, c
	s.metrics.accepted.Add(1)
	s.metrics.open.Add(1)
	return true
}

func (s *Server) forget(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c.id)
	s.metrics.open.Store(int64(len(s.conns)))
}

// connections returns the open connections, oldest first.
func (s *Server) connections() []*conn {
	s.mu.Lock()
	conns := slices.Collect(maps.Values(s.conns))
	s.mu.Unlock()
	slices.SortFunc(conns, func(a, b *conn) int { return cmp.Compare(a.id, b.id) })
	return conns
}

// Shutdown stops accepting and reading, answers the requests in flight, and
// returns when every connection has ended. It may be called more than once.
func (s *Server) Shutdown() {
	stopBy := time.Now().Add(shutdownGrace)
	s.mu.Lock()
	first := s.stopBy.CompareAndSwap(nil, &stopBy)
	listeners := s.listeners
	s.mu.Unlock()
	if first {
		s.stop()
		for _, listener := range listeners {
			listener.Close()
		}
		// A connection looks at stopBy after it sets a deadline, so whichever
		// comes second, it or this, sees to the shorter one.
		for _, c := range s.connections() {
			c.interruptRead()
			_ = c.socket.SetWriteDeadline(stopBy) // fails only if it is closed already
		}
	}
	s.goroutines.Wait()
}

func (s *Server) stopping() bool { return s.stopBy.Load() != nil }

// overdue reports whether the grace of a shutdown has run out.
func (s *Server) overdue() bool {
	stopBy := s.stopBy.Load()
	return stopBy != nil && time.Now().After(*stopBy)
}
