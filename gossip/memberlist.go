package gossip

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"

	"github.com/hashicorp/memberlist"

	"dynonode/internal/network"
)

// card is a node's metadata in memberlist.
type card struct {
	Incarnation string  `json:"incarnation"`
	Address     address `json:"address"`
}

func (s *Service) startMemberlist(packets chan<- []byte) error {
	transport, err := listen(s.ctx, s.cfg)
	if err != nil {
		return err
	}
	s.address = address{s.saved.Boot, transport.advertise.String(), s.cfg.PeerAddress, s.cfg.ClientAddress}

	cfg := memberlist.DefaultLANConfig()
	// A name for each boot: memberlist is slow to accept an old name at a new IP.
	cfg.Name = fmt.Sprint(s.self.Incarnation, "-", s.address.Boot)
	cfg.Transport = transport
	cfg.TCPTimeout = min(s.cfg.Timeout, rejoinPause)
	// Its own failure detector only tidies its list, so it can take its time.
	cfg.ProbeInterval, cfg.GossipInterval = 5*s.cfg.Interval, s.cfg.Interval
	cfg.DisableTcpPings = true
	cfg.EnableCompression = false
	cfg.Logger = slog.NewLogLogger(s.cfg.Logger.Handler(), slog.LevelDebug)
	if s.cfg.Secret != "" {
		keys := network.DeriveKeys(s.cfg.Secret, "gossip")
		if cfg.Keyring, err = memberlist.NewKeyring(keys, keys[0]); err != nil {
			return errors.Join(err, transport.Shutdown())
		}
	}
	hooks := &delegate{s, packets}
	cfg.Delegate, cfg.Events = hooks, hooks
	if s.list, err = memberlist.Create(cfg); err != nil {
		return errors.Join(fmt.Errorf("start gossip: %w", err), transport.Shutdown())
	}
	return nil
}

// delegate receives memberlist's callbacks. None of them may block.
type delegate struct {
	s       *Service
	packets chan<- []byte
}

func (d *delegate) NodeMeta(int) []byte { return mustJSON(card{d.s.self.Incarnation, d.s.address}) }

func (d *delegate) NotifyMsg(data []byte) {
	select {
	case d.packets <- bytes.Clone(data):
	default:
		d.s.metrics.droppedPackets.Inc()
	}
}

func (d *delegate) NotifyJoin(node *memberlist.Node) {
	var c card
	if json.Unmarshal(node.Meta, &c) == nil {
		d.s.mu.Lock()
		defer d.s.mu.Unlock()
		d.s.learn(c.Incarnation, c.Address)
	}
}

func (d *delegate) NotifyUpdate(*memberlist.Node) {}
func (d *delegate) NotifyLeave(*memberlist.Node)  {}

func (d *delegate) GetBroadcasts(int, int) [][]byte { return nil }
func (d *delegate) LocalState(bool) []byte          { return nil }
func (d *delegate) MergeRemoteState([]byte, bool)   {}
