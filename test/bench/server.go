package main

import (
	"context"
	"errors"
	"fmt"
	"net"

	"dynonode/test/cluster"
)

// A placement says which node of a cluster the client connects to.
const (
	onSteward = "steward"
	onOther   = "other" // a replica that is not the steward
	onEach    = "each"  // a cluster-aware client, which sends each key to its steward
	anywhere  = ""      // there is no choice to make
)

// server is something whose speed is measured.
type server struct {
	name, addr string
	// pids are all of its processes, and unknown if it was not started here.
	pids []int
	// cluster is nil unless this is a dynonode that was started here.
	cluster *cluster.Cluster
}

func (s *server) nodes() []*cluster.Node {
	if s.cluster == nil {
		return nil
	}
	return s.cluster.Nodes
}

// placements returns the wanted ones, if the server offers a choice of node.
func (s *server) placements(wanted []string) []string {
	if len(s.nodes()) < 2 {
		return []string{anywhere}
	}
	return wanted
}

// locate returns the address that has a placement now. The steward can change between runs.
func (s *server) locate(ctx context.Context, placement string) (addr string, err error) {
	if placement == anywhere || placement == onEach {
		return s.addr, nil
	}
	replicas, err := findReplicas(ctx, s.cluster)
	switch {
	case err != nil:
		return "", err
	case placement == onSteward:
		return replicas[0].Addr, nil
	case len(replicas) < 2:
		return "", errors.New("the steward is the only replica: use --placement=steward")
	}
	return replicas[1].Addr, nil
}

// servers is the field of a comparison.
type servers struct {
	all []*server
	// against is the cluster of another dynonode program, or nil.
	against *server
	closers []func() error
}

// pids returns the processes of all servers that were started here.
func (s *servers) pids() (pids []int) {
	for _, each := range s.all {
		pids = append(pids, each.pids...)
	}
	return pids
}

// references returns the servers that ratios refer to: the first, and the other dynonode.
func (s *servers) references() []*server {
	switch {
	case len(s.all) == 1:
		return nil
	case s.against == nil || s.against == s.all[0]:
		return s.all[:1]
	}
	return []*server{s.all[0], s.against}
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

func (s *servers) startDynonode(program string, nodes int, flags []string) error {
	c, err := startNodes(program, nodes, flags)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, c.Close)
	started := &server{name: "dynonode", addr: c.Nodes[0].Addr, pids: pidsOf(c.Nodes), cluster: c}
	if program != ownProgram {
		started.name = program
		s.against = started
	}
	s.all = append(s.all, started)
	return nil
}

func (s *servers) close() (err error) {
	for _, closer := range s.closers {
		err = errors.Join(err, closer())
	}
	return err
}
