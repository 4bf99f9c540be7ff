package cluster

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
)

// The blocks lie below the ports that Linux and macOS give to outgoing connections.
const (
	lowestPort = 12000
	blockSize  = 16
	blocks     = 1000
)

// Ports is a run of loopback ports, free for TCP and UDP. Its owner listens on the
// port before them, which keeps every other user of this package out, in any process,
// even while a node is stopped.
type Ports struct {
	First int
	guard net.Listener
}

// ReservePorts reserves n ports, at most 15, until Release or the end of the process.
func ReservePorts(n int) (*Ports, error) {
	if n >= blockSize {
		return nil, fmt.Errorf("%d ports do not fit in a block", n)
	}
	for _, block := range rand.Perm(blocks) {
		p := &Ports{First: lowestPort + block*blockSize + 1}
		var err error
		if p.guard, err = net.Listen("tcp", p.Addr(-1)); err != nil {
			continue
		}
		if p.unused(n) {
			return p, nil
		}
		p.Release()
	}
	return nil, errors.New("no block of loopback ports is free")
}

func (p *Ports) unused(n int) bool {
	for i := range n {
		tcp, err := net.Listen("tcp", p.Addr(i))
		if err != nil {
			return false
		}
		tcp.Close()
		udp, err := net.ListenPacket("udp", p.Addr(i))
		if err != nil {
			return false
		}
		udp.Close()
	}
	return true
}

// Addr returns the address of the ith port.
func (p *Ports) Addr(i int) string { return fmt.Sprint("127.0.0.1:", p.First+i) }

// Release gives the ports up.
func (p *Ports) Release() { p.guard.Close() }
