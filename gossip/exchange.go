package gossip

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"dynonode/internal/peer"
)

// This file brings a roster that has been agreed to the members that lack it.

// spread tells every member of the roster. Those that miss it learn of it from
// the next heartbeat.
func (s *Service) spread(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, consentTimeout)
	defer cancel()
	var calls sync.WaitGroup
	for _, m := range s.roster().Members {
		if m.Name != s.cfg.Name && m.Lifecycle != Dropped {
			calls.Go(func() { _ = s.Exchange(ctx, m.Name) })
		}
	}
	calls.Wait()
}

// news is what two nodes exchange. The addresses are by incarnation: memberlist may never
// tell a newcomer of a member that was away when it asked.
type news struct {
	Roster    Roster             `json:"roster"`
	Addresses map[string]address `json:"addresses"`
}

// Exchange leaves this node and the named one with the newer of their rosters.
func (s *Service) Exchange(ctx context.Context, name string) error {
	answer, err := s.cfg.Peers.Peer(name).Call(ctx, peer.OpRoster, 0, s.tellNews())
	if err != nil {
		return fmt.Errorf("exchange rosters with %s: %w", name, err)
	}
	return s.hearNews(answer)
}

func (s *Service) handleRoster(_ context.Context, m peer.Message) ([]byte, error) {
	err := s.hearNews(m.Payload)
	return s.tellNews(), err
}

func (s *Service) tellNews() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return mustJSON(news{s.saved.Roster, s.addressesOf(s.saved.Roster)})
}

func (s *Service) hearNews(data []byte) error {
	var n news
	if err := json.Unmarshal(data, &n); err != nil {
		return err
	}
	s.mu.Lock()
	for incarnation, a := range n.Addresses {
		s.learn(incarnation, a)
	}
	s.mu.Unlock()
	return s.adopt(n.Roster)
}

// Behind tells the service that the named peer has a newer roster. It does not block.
func (s *Service) Behind(name string) {
	select {
	case s.behind <- name:
	default:
	}
}

func (s *Service) runCatchUp() {
	for {
		select {
		case name := <-s.behind:
			if err := s.Exchange(s.ctx, name); err != nil {
				s.cfg.Logger.Debug("could not fetch a newer roster", "err", err)
			}
		case <-s.ctx.Done():
			return
		}
	}
}
