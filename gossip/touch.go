package gossip

import (
	"fmt"
	"slices"
	"time"

	"dynonode/internal/wait"
)

// checkSeeds stops a member of one cluster that has been pointed at another.
func (s *Service) checkSeeds() error {
	roster := s.roster()
	var foreign error
	for _, seed := range s.surveySeeds(seedPause).members {
		// A seed that is a member and says otherwise was wiped, and will be told so.
		if seed.Cluster == roster.Cluster || roster.index(seed.Name) >= 0 {
			return nil
		}
		foreign = fmt.Errorf("this node belongs to the cluster %s, but its seed %s is in the cluster %s: "+
			"correct --seeds or, to join that cluster as a new node, empty the data directory", roster.Cluster, seed.Seed, seed.Cluster)
	}
	return foreign
}

// keepInTouch rejoins memberlist while a peer is Down, because memberlist heals
// no long partition by itself, and the peer may be back at another address. It
// also writes down the addresses that have changed.
func (s *Service) keepInTouch() {
	for turn := 0; ; turn++ {
		s.saveAddresses()
		s.forgetDeparted()
		if turn == 0 || s.anyDown() {
			if addrs := append(slices.Concat(s.resolveSeeds()...), s.gossipAddresses()...); len(addrs) > 0 {
				// A failure is the normal case while the peer is away.
				_, _ = s.list.Join([]string{addrs[turn%len(addrs)]})
			}
		}
		if !wait.For(s.ctx, rejoinPause) {
			return
		}
	}
}

// forgetDeparted lets go of former members, once the calls to them have had their time.
func (s *Service) forgetDeparted() {
	s.saveMu.Lock() // no roster can bring a name back meanwhile
	defer s.saveMu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, at := range s.departed {
		if time.Since(at) < s.cfg.Timeout {
			continue
		}
		if delete(s.departed, name); s.saved.Roster.index(name) < 0 {
			s.cfg.Peers.Forget(name)
			delete(s.watches, name)
			delete(s.contacts, name)
		}
	}
}

// Silent reports whether a member has missed several heartbeats since the members changed.
func (s *Service) Silent(name string) bool {
	const missed = 5
	s.mu.Lock()
	defer s.mu.Unlock()
	return min(time.Since(s.watchOf(name).last), time.Since(s.placedAt)) > missed*s.cfg.Interval
}
