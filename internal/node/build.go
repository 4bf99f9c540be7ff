package node

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"dynonode/coordinator"
	"dynonode/coordinator/compat"
	"dynonode/gossip"
	"dynonode/gossip/history"
	"dynonode/hintstore"
	"dynonode/internal/access"
	"dynonode/internal/admin"
	"dynonode/internal/config"
	"dynonode/internal/disk"
	"dynonode/internal/network"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/server"
	"dynonode/repair"
	"dynonode/repair/job"
	"dynonode/repair/purge"
	"dynonode/repair/rebalance"
	"dynonode/storage"
)

// build makes the parts from the disk up, and notes how to stop each.
func (n *Node) build() (err error) {
	n.credentials, err = n.cfg.Credentials()
	if err != nil {
		return err
	}
	for _, exposure := range n.cfg.Exposures() {
		n.env.Logger.Warn("running with --insecure", "risk", exposure)
	}
	dir, err := n.env.OpenDir(n.cfg.DataDir)
	if err != nil {
		return err
	}
	// The store comes first: its lock keeps a second process out of the directory.
	if err := n.openStore(dir); err != nil {
		return err
	}
	// The hints close after the peer connections, whose unanswered writes they take.
	n.onStop(func() error {
		if hints := n.hints.Load(); hints != nil {
			return hints.Close()
		}
		return nil
	})
	if err := n.buildCluster(dir, n.credentials.ClusterSecret); err != nil {
		return err
	}
	if err := n.serveAdmin(); err != nil {
		return err
	}
	if err := n.serveClients(); err != nil {
		return err
	}
	return n.serveSentinel()
}

func (n *Node) openStore(dir disk.Dir) (err error) {
	path, err := n.cfg.Engine.Path(n.cfg.DataDir)
	if err != nil {
		return err
	}
	mustExist, err := gossip.PrepareData(dir, n.cfg.Name, func(subdirectory string) error {
		n.env.Logger.Error("this node's data is older than the cluster's purge of tombstones, and could bring deleted keys back. "+
			"It is set aside, and the node refills. Delete it when you no longer need it", "directory", dir.Path(subdirectory))
		return storage.SetAside(n.cfg.DataDir, dir, subdirectory)
	})
	if err != nil {
		return err
	}
	cfg := storage.Config{
		Engine: n.cfg.Engine, DataFile: path, LogDir: dir, MustExist: mustExist,
		MemtableBytes: cmp.Or(n.cfg.MemtableBytes, n.cfg.Memory/4), MaxBytes: int64(n.cfg.MaxDisk), Logger: n.env.Logger, Metrics: n.metrics,
		WriteBarrier: func() uint32 { return n.members.View().PurgeState.Barrier },
	}
	if n.cfg.Fsync == config.FsyncEverySec {
		cfg.SyncInterval = time.Second
	}
	n.store, err = storage.Open(cfg)
	if err != nil {
		return err
	}
	n.onStop(n.store.Close)
	if !mustExist { // any data here was rescued or orphaned, and its groups are another identity's
		return n.store.ForgetAllGroups()
	}
	return nil
}

func (n *Node) buildCluster(dir disk.Dir, secret string) (err error) {
	peerCfg := peer.Config{
		Name: n.cfg.Name, Network: n.env.Network, Timeout: n.cfg.PeerTimeout, Logger: n.env.Logger,
		Cluster:      func() string { return n.members.Cluster() },
		Protocol:     func() int { return n.members.Protocol() },
		Address:      func(name string) string { return n.members.Address(name) },
		Introduction: func(to string) []byte { return n.members.Introduction(to) },
		Verify:       func(from string, introduction []byte) error { return n.members.Verify(from, introduction) },
	}
	if secret != "" {
		peerCfg.Network, err = network.WithSecret(n.env.Network, secret)
		if err != nil {
			return err
		}
	}
	listener, err := peerCfg.Network.Listen(n.cfg.PeerListen)
	if err != nil {
		return network.ListenError("--peer-listen", err)
	}
	pool := peer.NewPool(peerCfg, n.metrics)
	n.onQuietStop(pool.Close)
	if err := n.openMembers(dir, secret, listener, pool); err != nil {
		listener.Close()
		return err
	}
	peerCfg.Greeted = pool.Redial
	peers := peer.NewServer(peerCfg, listener)
	n.peers = peers
	n.onQuietStop(peers.Close)

	n.buildRepair()
	n.buildCoordinator()
	n.buildMovesAndPurge()
	return n.members.Start(peers)
}

// buildCoordinator puts protocol 1 in front of the coordinator, for a cluster that is not
// upgraded yet.
func (n *Node) buildCoordinator() {
	clock := record.NewClock(n.env.Now, rand.Uint64())
	old := compat.Config{
		Store: n.store, Members: n.members, Repair: n.repair, Clock: clock,
		RequestTimeout: n.cfg.RequestTimeout, PeerTimeout: n.cfg.PeerTimeout, Logger: n.env.Logger,
		MaxReply: n.cfg.Limits.MaxOutputBytes, MaxValue: n.cfg.Limits.MaxValueBytes,
	}
	current := coordinator.New(coordinator.Config{
		EvictionPolicy: n.cfg.EvictionPolicy, UseBytes: n.cfg.Memory / 16,
		ScriptTime: n.cfg.Limits.ScriptTime, OrderedPipelines: n.cfg.OrderedPipelines, DefaultLevel: max(n.cfg.ReadLevel, n.cfg.WriteLevel),
		Store: n.store, Members: n.members, Repair: n.repair, Clock: clock, Unfinished: old.Unfinished, KeyspaceEvents: n.cfg.KeyspaceEvents,
		RequestTimeout: n.cfg.RequestTimeout, PeerTimeout: n.cfg.PeerTimeout, Metrics: n.metrics,
		MaxReply: n.cfg.Limits.MaxOutputBytes, MaxValue: n.cfg.Limits.MaxValueBytes,
	}, n.peers)
	n.coordinator = compat.New(old, current, n.peers)
	n.onQuietStop(n.coordinator.Close)
}

func (n *Node) buildRepair() {
	n.jobs = job.NewRunner(n.members, n.cfg.PeerTimeout)
	n.peers.HandleSlow(peer.OpTask, n.jobs.HandlePoll)
	n.repair = repair.New(repair.Config{
		Store: n.store, Members: n.members, Jobs: n.jobs, Interval: n.cfg.RepairInterval, Now: n.env.Now,
		RequestTimeout: n.cfg.RequestTimeout, PeerTimeout: n.cfg.PeerTimeout, Logger: n.env.Logger, Metrics: n.metrics,
	}, n.peers)

	ctx, cancel := context.WithCancel(context.Background())
	var loops sync.WaitGroup
	n.startUpkeep = func() {
		loops.Go(func() { n.repair.Run(ctx) })
		loops.Go(func() { n.moves.Run(ctx) })
		loops.Go(func() { n.purge.Run(ctx) })
	}
	n.onQuietStop(func() {
		cancel()
		n.jobs.Close()
		loops.Wait()
	})
}

func (n *Node) buildMovesAndPurge() {
	n.moves = rebalance.New(rebalance.Config{
		Store: n.store, Members: n.members, Repair: n.repair, Jobs: n.jobs, Seal: n.coordinator.Seal, HasHints: n.mayHaveHints,
		PeerTimeout: n.cfg.PeerTimeout, Logger: n.env.Logger, Metrics: n.metrics,
	})
	n.purge = purge.New(purge.Config{
		Store: n.store, Members: n.members, Repair: n.repair, Jobs: n.jobs,
		Drain: n.coordinator.Drain, AwaitTransactions: n.coordinator.AwaitTransactions, Release: n.moves.Release, Writers: n.coordinator.Writers,
		Pace:           purge.Pace{Usual: n.cfg.PurgeInterval, Idle: n.cfg.HintTTL() / 8, Least: n.cfg.RequestTimeout / 2},
		RepairInterval: n.cfg.RepairInterval, Now: n.env.Now,
		RequestTimeout: n.cfg.RequestTimeout, PeerTimeout: n.cfg.PeerTimeout, Logger: n.env.Logger, Metrics: n.metrics,
	})
}

func (n *Node) openMembers(dir disk.Dir, secret string, peerListener net.Listener, pool *peer.Pool) error {
	peerAddress, err := n.advertisedAddress(n.cfg.PeerListen, peerListener)
	if err != nil {
		return err
	}
	gossipIP, err := n.advertisedIP(n.cfg.GossipListen)
	if err != nil {
		return err
	}
	clientAddress, err := n.advertisedToClients(n.cfg.AdvertiseClient, n.cfg.Listen)
	if err != nil {
		return err
	}
	n.members, err = gossip.Open(gossip.Config{
		Name: n.cfg.Name, DC: n.cfg.DC, Rack: n.cfg.Rack, Replicas: n.cfg.Replicas, Weight: n.cfg.Weight, Seeds: n.cfg.Seeds,
		Listen: n.cfg.GossipListen, Advertise: gossipIP, PeerAddress: peerAddress, ClientAddress: clientAddress, Secret: secret,
		Interval: n.cfg.GossipInterval, PhiThreshold: n.cfg.PhiThreshold, Timeout: n.cfg.PeerTimeout,
		Dir: dir, Network: n.env.Network, Now: n.env.Now, Peers: pool, Logger: n.env.Logger, Metrics: n.metrics,
		ClusterID: n.cfg.ClusterID, HasData: n.store.Held().Len() > 0, LogAtStart: logPosition(n.store.LogAtStart()),
		LogEnd: func() history.LogPosition { return logPosition(n.store.LogEnd()) },
		OnUp: func() {
			if hints := n.hints.Load(); hints != nil {
				hints.Wake()
			}
		},
	})
	if err == nil {
		n.onStop(n.members.Close)
	}
	return err
}

func logPosition(segment, offset uint64) history.LogPosition {
	return history.LogPosition{Segment: segment, Offset: offset}
}

func (n *Node) openHints() (err error) {
	var dir disk.Dir = disk.NewMemory()
	if n.cfg.HintMode == config.HintsDurable {
		if dir, err = n.env.OpenDir(cmp.Or(n.cfg.HintDir, filepath.Join(n.cfg.DataDir, "hints"))); err != nil {
			return err
		}
	}
	hints, err := hintstore.Open(hintstore.Config{
		Dir: dir, Cluster: n.members.Cluster(),
		TTL: n.cfg.HintTTL(), MaxBytes: int64(n.cfg.HintMaxBytes),
		Now: n.env.Now, Logger: n.env.Logger, Metrics: n.metrics, Ready: n.coordinator.CanShip, Ship: n.coordinator.Ship,
	})
	n.hints.Store(hints)
	n.coordinator.UseHints(hints) // it can be a steward before it serves clients
	return err
}

func (n *Node) pendingHints() int64 {
	if hints := n.hints.Load(); hints != nil {
		return hints.Pending()
	}
	return 0
}

// mayHaveHints is also true while the hints on the disk have not been read yet.
func (n *Node) mayHaveHints() bool {
	return n.cfg.HintedHandoff && n.hints.Load() == nil || n.pendingHints() > 0
}

func (n *Node) serveAdmin() error {
	listener, err := n.env.Network.Listen(n.cfg.AdminListen)
	if err != nil {
		return network.ListenError("--admin-listen", err)
	}
	routes := admin.NewServer(n, n.Operations(), n.metrics, n.env.Logger)
	routes.Token = n.credentials.AdminToken
	n.tasks.Go(func() {
		if err := routes.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			n.fail(err)
		}
	})
	n.onStop(routes.Close)
	return nil
}

func (n *Node) serveClients() error {
	listener, err := n.listenForClients("--listen", n.cfg.Listen)
	if err != nil {
		return err
	}
	if room := n.clientRoom(); room < n.cfg.Limits.MaxClients {
		n.env.Logger.Info("the limit on open files allows fewer clients than --max-clients", "limit", descriptorLimit(), "clients", room)
	}
	clients := server.New(n.serverConfig(n.cfg, n.credentials.Passwords, n.credentials.Users), clientCluster{n.coordinator, n.members.Yielded})
	n.clients = clients
	clients.UseFeed(n.coordinator.Feed())
	n.coordinator.Feed().UseSink(clients.Sink())
	n.coordinator.UseScripts(clients.Scripts())
	for _, op := range []peer.Op{peer.OpPublish, peer.OpSubscribers, peer.OpScript, peer.OpHotKeys} {
		n.peers.Handle(op, clients.HandlePeer)
	}
	n.peers.HandleSlow(peer.OpSync, func(_ context.Context, m peer.Message) ([]byte, error) { return nil, n.store.Sync(m.Deadline) })
	n.tasks.Go(func() {
		if err := clients.Serve(listener); err != nil {
			n.fail(err)
		}
	})
	n.onQuietStop(func() {
		clients.Shutdown()
		n.members.Leave()
		time.Sleep(farewellTime)
	})
	return nil
}

func (n *Node) serverConfig(cfg Config, passwords []string, users []*access.User) server.Config {
	return server.Config{
		Logger: n.env.Logger, ScriptLogger: n.privateLog, Metrics: n.metrics, Now: n.env.Now, Version: Version(),
		ReadLevel: cfg.ReadLevel, WriteLevel: cfg.WriteLevel, Prefixes: cfg.Prefixes,
		Passwords: passwords, Users: users, Settings: cfg.Shown(), Limits: cfg.Limits,
		Mode: cfg.ClientMode, Room: n.clientRoom, LiveSettings: n.liveSettings(),
		Loading: n.loading, Disk: n.store, Quota: n.quota, SyncsLater: cfg.Fsync == config.FsyncEverySec,
	}
}
