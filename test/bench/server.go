package main

import (
	"errors"
	"fmt"
	"net"

	"dynonode/test/cluster"
)

// server is something whose speed is measured.
type server struct {
	name, addr string
	// pids are all of its processes, and unknown if it was not started here.
	pids []int
	// aware has the client send each key to its steward.
	aware bool
}

// servers is the field of a comparison. The first is the one that ratios refer to.
type servers struct {
	all     []*server
	closers []func() error
}

// startRedis starts a primary with asynchronous replicas, all syncing each write.
func (s *servers) startRedis(nodes int) error {
	progress("starting a Redis primary and %d replicas", nodes-1)
	baseline := &server{name: "redis"}
	args := []string{"--appendonly", "yes", "--appendfsync", "always", "--repl-diskless-sync-delay", "0"}
	for i := range nodes {
		r, err := cluster.NewRedis(args...)
		if err != nil {
			return err
		}
		s.closers, baseline.pids = append(s.closers, r.Close), append(baseline.pids, r.Pid())
		if i == 0 {
			host, port, _ := net.SplitHostPort(r.Addr)
			baseline.addr, args = r.Addr, append(args, "--replicaof", host, port)
			continue
		}
		// A replica appends to its file only once it has rewritten it after the first sync.
		if err := r.WaitOutput("Background AOF rewrite finished successfully"); err != nil {
			return fmt.Errorf("a replica has not synced: %w", err)
		}
	}
	s.all = append(s.all, baseline)
	return nil
}

func (s *servers) startDynonode(nodes int, aware bool, flags []string) error {
	c, err := startNodes(nodes, flags)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, c.Close)
	s.all = append(s.all, &server{name: "dynonode", addr: c.Nodes[0].Addr, pids: pidsOf(c.Nodes), aware: aware})
	return nil
}

func (s *servers) close() (err error) {
	for _, closer := range s.closers {
		err = errors.Join(err, closer())
	}
	return err
}
