package network_test

import (
	"io"
	"net/netip"
	"testing"
	"testing/synctest"

	"dynonode/internal/network"
	"dynonode/test/simnet"
)

// end makes one side of a connection from its plain network.
type end func(*testing.T, network.Network) network.Network

func holding(secret string) end {
	return func(t *testing.T, base network.Network) network.Network {
		secured, err := network.WithSecret(base, secret)
		if err != nil {
			t.Fatal(err)
		}
		return secured
	}
}

// trusting accepts anyone, so that it is the other side that has to refuse.
func trusting(t *testing.T, base network.Network) network.Network {
	return network.TrustAnyone(holding("another")(t, base))
}

func plain(_ *testing.T, base network.Network) network.Network { return base }

func TestOnlyHoldersOfTheSameSecretTalk(t *testing.T) {
	const address, message = "10.0.0.2:1", "a message for holders"
	for name, c := range map[string]struct {
		caller, listener end
		talk             bool
	}{
		"the same secret":          {holding("ours"), holding("ours"), true},
		"another secret":           {holding("ours"), holding("another"), false},
		"the listener must refuse": {trusting, holding("ours"), false},
		"the caller must refuse":   {holding("ours"), trusting, false},
		"a caller with none":       {plain, holding("ours"), false},
		"a listener with none":     {holding("ours"), plain, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				net := simnet.New(1)
				listener, err := c.listener(t, net.Host(netip.MustParseAddr("10.0.0.2"))).Listen(address)
				if err != nil {
					t.Fatal(err)
				}
				defer listener.Close()
				caller := c.caller(t, net.Host(netip.MustParseAddr("10.0.0.1")))
				go func() {
					if conn, err := caller.Dial(t.Context(), address); err == nil {
						_, _ = io.WriteString(conn, message) // what arrives is what counts
						conn.Close()
					}
				}()
				conn, err := listener.Accept()
				if err != nil {
					t.Fatal(err)
				}
				defer conn.Close()
				got := make([]byte, len(message))
				if _, err := io.ReadFull(conn, got); (string(got) == message) != c.talk {
					t.Fatalf("read %q, %v", got, err)
				}
			})
		})
	}
}
