package gossip

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"dynonode/gossip/roster"
	"dynonode/internal/peer"
)

var errNoMajority = errors.New("no majority of the members agreed to the roster change")

// phaseTimeout bounds each phase of Paxos, and the spreading of its result.
const phaseTimeout = 2 * time.Second

// consensus drives the roster's Paxos over the network, and brings decided rosters to the nodes that lack them.
type consensus struct {
	cfg        *Config
	membership *membership
	addresses  *addressBook
	ahead      chan string // names a peer that has a newer roster
}

func newConsensus(cfg *Config, membership *membership, addresses *addressBook) *consensus {
	return &consensus{cfg: cfg, membership: membership, addresses: addresses, ahead: make(chan string, 1)}
}

// try tries once to make next the step after base. It may complete a rival's step instead, so callers
// look at the roster afterwards. round is the highest that the caller has met, and is kept up to date.
func (c *consensus) try(ctx context.Context, base, next roster.Roster, by roster.Electorate, round *uint64) error {
	*round++
	proposal := roster.NewProposal(base, next, roster.Ballot{Round: *round, Proposer: newID()}, by)
	if err := c.runPhase(ctx, proposal, by.Voters, round); err != nil {
		return err
	}
	decided := proposal.BeginAccept()
	if err := c.runPhase(ctx, proposal, by.Voters, round); err != nil {
		return err
	}
	// A node may stop as soon as it adopts the step that drops it, and the members would never learn that the step is
	// decided. So it only tells them, and adopts the roster from the first answer.
	if self, _ := decided.Member(c.cfg.Name); self.Lifecycle == roster.Dropped {
		c.spread(ctx, decided)
		return nil
	}
	if err := c.membership.adopt(decided); err != nil {
		return err
	}
	c.spread(ctx, c.membership.roster())
	return nil
}

// runPhase puts the proposal's request to the voters, and returns nil once enough have agreed.
func (c *consensus) runPhase(ctx context.Context, proposal *roster.Proposal, voters []string, round *uint64) error {
	ctx, cancel := context.WithTimeout(ctx, phaseTimeout)
	var calls sync.WaitGroup
	defer calls.Wait()
	defer cancel()

	request := proposal.Request()
	payload := mustJSON(request)
	responses := make(chan *roster.Response, len(voters))
	for _, name := range voters {
		calls.Go(func() { responses <- c.ask(ctx, name, payload) })
	}
	for range voters {
		response := <-responses
		if response == nil {
			continue
		}
		if response.Roster.Epoch > request.Base.Epoch {
			return errors.Join(roster.ErrBusy, c.membership.adopt(response.Roster))
		}
		*round = max(*round, response.Vote.Promised.Round)
		if enough := proposal.Count(response.Vote); enough {
			return nil
		}
	}
	return errNoMajority
}

// ask returns a voter's response, or nil if it gives none.
func (c *consensus) ask(ctx context.Context, name string, request []byte) *roster.Response {
	var answer []byte
	var err error
	if name == c.cfg.Name {
		answer, err = c.handleRequest(ctx, peer.Message{Payload: request})
	} else {
		answer, err = c.cfg.Peers.Peer(name).Call(ctx, peer.OpConsent, 0, request)
	}
	var response roster.Response
	if err != nil || json.Unmarshal(answer, &response) != nil {
		return nil
	}
	return &response
}

func (c *consensus) handleRequest(_ context.Context, m peer.Message) ([]byte, error) {
	var request roster.Request
	if err := json.Unmarshal(m.Payload, &request); err != nil {
		return nil, err
	}
	if err := c.membership.adopt(request.Base); err != nil {
		return nil, err
	}
	response, err := c.membership.vote(request)
	if err != nil {
		return nil, err
	}
	return mustJSON(response), nil
}

// retryPause is jittered so that rival proposers fall out of step.
func retryPause() time.Duration { return 20*time.Millisecond + rand.N(100*time.Millisecond) }

// spread tells every member of a decided roster. Those that miss it learn of it from the next heartbeat.
func (c *consensus) spread(ctx context.Context, decided roster.Roster) {
	ctx, cancel := context.WithTimeout(ctx, phaseTimeout)
	defer cancel()
	var calls sync.WaitGroup
	for _, m := range decided.Members {
		if m.Name != c.cfg.Name && m.Lifecycle != roster.Dropped {
			calls.Go(func() { _ = c.tell(ctx, m.Name, decided) })
		}
	}
	calls.Wait()
}

// news is what two nodes exchange. It has the members' addresses, by incarnation, because memberlist may
// never tell a newcomer of a member that was away when it asked.
type news struct {
	Roster    roster.Roster      `json:"roster"`
	Addresses map[string]address `json:"addresses"`
}

// exchange is Service.Exchange.
func (c *consensus) exchange(ctx context.Context, name string) error {
	return c.tell(ctx, name, c.membership.roster())
}

// tell sends a node a decided roster, and adopts the one that it answers with.
func (c *consensus) tell(ctx context.Context, name string, decided roster.Roster) error {
	answer, err := c.cfg.Peers.Peer(name).Call(ctx, peer.OpRoster, 0, c.newsOf(decided))
	if err != nil {
		return fmt.Errorf("exchange rosters with %s: %w", name, err)
	}
	return c.hearNews(answer)
}

func (c *consensus) handleExchange(_ context.Context, m peer.Message) ([]byte, error) {
	err := c.hearNews(m.Payload)
	return c.newsOf(c.membership.roster()), err
}

func (c *consensus) newsOf(r roster.Roster) []byte {
	return mustJSON(news{r, c.addresses.ofMembers(r)})
}

func (c *consensus) hearNews(data []byte) error {
	var n news
	if err := json.Unmarshal(data, &n); err != nil {
		return err
	}
	for incarnation, a := range n.Addresses {
		c.addresses.learn(incarnation, a)
	}
	return c.membership.adopt(n.Roster)
}

// behind is Service.Behind.
func (c *consensus) behind(name string) {
	select {
	case c.ahead <- name:
	default:
	}
}

func (c *consensus) runCatchUp(ctx context.Context) {
	for {
		select {
		case name := <-c.ahead:
			if err := c.exchange(ctx, name); err != nil {
				c.cfg.Logger.Debug("could not fetch a newer roster", "err", err)
			}
		case <-ctx.Done():
			return
		}
	}
}
