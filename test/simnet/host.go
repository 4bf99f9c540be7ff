package simnet

import (
	"context"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"dynonode/internal/network"
)

const firstEphemeralPort = 32768

type hostState int

const (
	running hostState = iota
	paused
	killed // the process is gone, but its machine still answers
	poweredOff
)

// Host is one run of one process, alone on its machine. Once it is dead, its
// calls fail with net.ErrClosed.
type Host struct {
	net       *Net
	ip        netip.Addr
	state     hostState
	listeners map[uint16]*listener
	sockets   map[uint16]*packetConn
	lastPort  uint16
	sent      int64
}

var _ network.Network = (*Host)(nil)

func newHost(n *Net, ip netip.Addr) *Host {
	return &Host{net: n, ip: ip, listeners: make(map[uint16]*listener), sockets: make(map[uint16]*packetConn)}
}

// BytesSent returns how much the host has written to streams and sent in packets.
func (h *Host) BytesSent() int64 {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	return h.sent
}

// Pause acts as SIGSTOP does. The kernel still accepts connections and fills
// buffers, but the host's reads, writes, accepts, dials and look-ups neither
// start nor return, and no peer sees it close a stream.
func (h *Host) Pause() {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	if h.state == running {
		h.state = paused
	}
}

// Resume undoes Pause.
func (h *Host) Resume() {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	if h.state == paused {
		h.state = running
		h.net.refresh()
	}
}

// Kill ends the process. Its peers read what it had written and then a reset, and
// their dials are refused.
func (h *Host) Kill() {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	h.die(killed)
}

// PowerOff ends the machine. Dials to it hang, and its peers notice nothing until
// a new Host at the address answers their traffic with a reset.
func (h *Host) PowerOff() {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	h.die(poweredOff)
}

func (h *Host) dead() bool { return h.state >= killed }

func (h *Host) die(how hostState) {
	if h.state >= how {
		return
	}
	h.state = how
	for _, c := range h.net.conns() {
		if c.host == h {
			c.abort()
		}
	}
	for _, l := range h.listeners {
		l.shut()
	}
	for _, s := range h.sockets {
		s.shut()
	}
	h.net.refresh()
}

// proceed waits out a pause, and then says why a call on a socket cannot go on.
func (h *Host) proceed(closed *bool, deadline *time.Time) error {
	if err := h.awaitRunning(); err != nil {
		return err
	}
	if *closed {
		return net.ErrClosed
	}
	if passed(*deadline) {
		return os.ErrDeadlineExceeded
	}
	return nil
}

func (h *Host) awaitRunning() error {
	for h.state == paused {
		h.net.changed.wait(&h.net.mu, time.Time{}, nil)
	}
	if h.dead() {
		return net.ErrClosed
	}
	return nil
}

// Lookup parses an IP address, or resolves a name given to SetName.
func (h *Host) Lookup(ctx context.Context, host string) ([]netip.Addr, error) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	if err := h.awaitRunning(); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return h.net.resolve(host)
}

func (n *Net) resolve(host string) ([]netip.Addr, error) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{ip.Unmap()}, nil
	}
	if len(n.names[host]) == 0 {
		return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	return slices.Clone(n.names[host]), nil
}

// parse resolves "host:port". A missing or unspecified host is this one.
func (h *Host) parse(addr string) (netip.AddrPort, error) {
	name, service, err := net.SplitHostPort(addr)
	if err != nil {
		return netip.AddrPort{}, err
	}
	port, err := strconv.ParseUint(service, 10, 16)
	if err != nil {
		return netip.AddrPort{}, &net.AddrError{Err: "invalid port", Addr: addr}
	}
	ip := h.ip
	if name != "" {
		ips, err := h.net.resolve(name)
		if err != nil {
			return netip.AddrPort{}, err
		}
		if !ips[0].IsUnspecified() {
			ip = ips[0]
		}
	}
	return netip.AddrPortFrom(ip, uint16(port)), nil
}

// bind chooses the local address of a socket that listens.
func (h *Host) bind(addr string, taken func(port uint16) bool) (netip.AddrPort, error) {
	local, err := h.parse(addr)
	switch {
	case h.dead():
		return local, net.ErrClosed
	case err != nil:
		return local, err
	case local.Addr() != h.ip:
		return local, syscall.EADDRNOTAVAIL
	case local.Port() == 0:
		return h.ephemeral()
	case taken(local.Port()):
		return local, syscall.EADDRINUSE
	}
	return local, nil
}

// ephemeral picks a port that is free for both TCP and UDP.
func (h *Host) ephemeral() (netip.AddrPort, error) {
	for range 1<<16 - firstEphemeralPort {
		h.lastPort = max(h.lastPort+1, firstEphemeralPort)
		if h.listeners[h.lastPort] == nil && h.sockets[h.lastPort] == nil {
			return netip.AddrPortFrom(h.ip, h.lastPort), nil
		}
	}
	return netip.AddrPort{}, syscall.EADDRINUSE
}

func opError(op, protocol string, addr net.Addr, err error) error {
	return &net.OpError{Op: op, Net: protocol, Addr: addr, Err: err}
}
