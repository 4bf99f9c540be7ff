package e2e

import (
	"fmt"
	"net"
	"testing"

	"github.com/redis/go-redis/v9"

	"dynonode/test/cluster"
)

func TestFlagBeatsEnvironmentBeatsFile(t *testing.T) {
	cl := plan(t, 1, "--config", writeFile(t, "dc: file\nrack: file\nread_consistency: DC_ONE\n"), "--dc=flag")
	a := cl.Nodes[0]
	a.Env = []string{"DYNONODE_DC=environment", "DYNONODE_RACK=environment"}
	must(t, cl.Start())

	status, err := a.Status()
	must(t, err)
	must(t, equal("dc", status.Peers[0].DC, "flag"))
	must(t, equal("rack", status.Peers[0].Rack, "environment"))
	connect(t, a).expect("DYNO.CONSISTENCY", "map[read:DC_ONE write:DC_QUORUM]")
}

func TestPassword(t *testing.T) {
	cl := plan(t, 2)
	cl.Nodes[0].Flags = append(cl.Nodes[0].Flags, "--requirepass=sesame")
	cl.Nodes[1].Flags = append(cl.Nodes[1].Flags, "--requirepass-file", writeFile(t, "sesame\n"))
	must(t, cl.Start())
	for i, node := range cl.Nodes {
		connect(t, node).expect("INCR n", "-NOAUTH")
		connectWith(t, redis.Options{Addr: node.Addr, Password: "barley"}).expect("INCR n", "-WRONGPASS")
		connectWith(t, redis.Options{Addr: node.Addr, Password: "sesame"}).expect("INCR n", fmt.Sprint(i+1))
	}
}

func TestOnlyNodesWithTheSecretJoin(t *testing.T) {
	cl := start(t, 3, "--cluster-secret-file", writeFile(t, "the secret of this cluster\n"))
	members := cl.Nodes
	connect(t, members[0]).expect("SET k v", "OK")
	awaitCopies(t, data{"k": "v"}, members...)

	var strangers []*cluster.Node
	for _, flags := range [][]string{{"--cluster-secret-file", writeFile(t, "the secret of another one\n")}, nil} {
		stranger, err := cl.Add()
		must(t, err)
		stranger.Flags = flags
		must(t, stranger.Launch())
		strangers = append(strangers, stranger)
	}
	for _, stranger := range strangers {
		must(t, stranger.WaitOutput("waiting to join the cluster"))
		must(t, unready(stranger))
		connect(t, stranger).expect("GET k", "-TRYAGAIN")
	}
	for _, member := range members {
		status, err := member.Status()
		must(t, err)
		must(t, equal("members", len(status.Peers), 3))
	}
}

func TestSecondProcessOnADataDirectory(t *testing.T) {
	cl := start(t, 1)
	first := cl.Nodes[0]
	connect(t, first).expect("SET k v", "OK")

	second, err := cl.Add()
	must(t, err)
	second.Name, second.DataDir = first.Name, first.DataDir
	refusesToStart(t, second, first.DataDir, "in use by another process", "--data-dir")

	must(t, first.Restart())
	connect(t, first).expect("GET k", "v")
}

func TestPortInUse(t *testing.T) {
	cl := plan(t, 1)
	a := cl.Nodes[0]
	for flag, addr := range map[string]string{
		"--listen": a.Addr, "--peer-listen": a.PeerAddr, "--gossip-listen": a.GossipAddr, "--admin-listen": a.AdminAddr,
	} {
		squatter, err := net.Listen("tcp", addr)
		must(t, err)
		refusesToStart(t, a, addr, "address already in use", flag)
		squatter.Close()
	}
	squatter, err := net.ListenPacket("udp", a.GossipAddr)
	must(t, err)
	refusesToStart(t, a, a.GossipAddr, "address already in use", "--gossip-listen")
	squatter.Close()

	must(t, cl.Start())
	connect(t, a).expect("SET k v", "OK")
}
