package gossip

import (
	"maps"
	"slices"
)

// maxAddresses bounds what is remembered of nodes that are not in the roster.
const maxAddresses = 4096

// address is where one boot of a node listens. Addresses are not in the roster:
// a node may move while no majority is there to agree.
type address struct {
	Boot   uint64 `json:"boot"`
	Gossip string `json:"gossip"`
	Peer   string `json:"peer"`
	Client string `json:"client,omitempty"`
}

// learn notes the address of an incarnation. The caller holds mu.
func (s *Service) learn(incarnation string, a address) {
	if len(s.saved.Addresses) >= maxAddresses {
		s.saved.Addresses = s.addressesOf(s.saved.Roster)
	}
	if old := s.saved.Addresses[incarnation]; a.Boot > old.Boot {
		s.saved.Addresses[incarnation] = a
		s.moved = s.moved || old.Gossip != a.Gossip || old.Peer != a.Peer || old.Client != a.Client
	}
}

// addressesOf returns the known addresses of a roster's members. The caller holds mu.
func (s *Service) addressesOf(roster Roster) map[string]address {
	known := map[string]address{}
	for _, m := range roster.Members {
		if a, ok := s.saved.Addresses[m.Incarnation]; ok {
			known[m.Incarnation] = a
		}
	}
	return known
}

// Address returns the peer address of the named node, or "".
func (s *Service) Address(name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if contact := s.contacts[name]; contact != "" {
		return contact
	}
	m, _ := s.saved.Roster.member(name)
	return s.saved.Addresses[m.Incarnation].Peer
}

// ClientAddress returns where clients reach a member, or "".
func (s *Service) ClientAddress(m Member) string {
	if m.Name == s.cfg.Name {
		return s.cfg.ClientAddress
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.saved.Addresses[m.Incarnation].Client
}

// gossipAddresses returns the gossip addresses of the other members.
func (s *Service) gossipAddresses() (addrs []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.addressesOf(s.saved.Roster)
	delete(known, s.self.Incarnation)
	for _, incarnation := range slices.Sorted(maps.Keys(known)) {
		addrs = append(addrs, known[incarnation].Gossip)
	}
	return addrs
}

func (s *Service) saveAddresses() {
	s.saveMu.Lock()
	defer s.saveMu.Unlock()
	s.mu.Lock()
	moved, roster, vote := s.moved, s.saved.Roster, s.saved.Vote
	s.mu.Unlock()
	if moved {
		if err := s.save(roster, vote); err != nil {
			s.cfg.Logger.Warn("could not write down the peers' addresses", "err", err)
		}
	}
}
