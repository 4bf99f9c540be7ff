package simnet

import (
	"context"
	"net"
	"net/netip"
	"syscall"
	"time"
)

// maxBacklog is how many connections may await Accept. Further dials hang.
const maxBacklog = 1024

type listener struct {
	host    *Host
	addr    netip.AddrPort
	backlog []*conn
	changed signal
	closed  bool
}

// Listen listens for streams. Port 0 picks a free port.
func (h *Host) Listen(addr string) (net.Listener, error) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	local, err := h.bind(addr, func(port uint16) bool { return h.listeners[port] != nil })
	if err != nil {
		return nil, opError("listen", "tcp", net.TCPAddrFromAddrPort(local), err)
	}
	l := &listener{host: h, addr: local}
	h.listeners[local.Port()] = l
	return l, nil
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.addr) }

func (l *listener) Accept() (net.Conn, error) {
	n := l.host.net
	n.mu.Lock()
	defer n.mu.Unlock()
	for {
		if err := l.host.proceed(&l.closed, &time.Time{}); err != nil {
			return nil, opError("accept", "tcp", l.Addr(), err)
		}
		if len(l.backlog) == maxBacklog {
			n.changed.fire()
		}
		if len(l.backlog) > 0 {
			c := l.backlog[0]
			l.backlog[0], l.backlog = nil, l.backlog[1:]
			return c, nil
		}
		l.changed.wait(&n.mu, time.Time{}, nil)
	}
}

func (l *listener) Close() error {
	l.host.net.mu.Lock()
	defer l.host.net.mu.Unlock()
	if l.closed {
		return opError("close", "tcp", l.Addr(), net.ErrClosed)
	}
	l.shut()
	return nil
}

func (l *listener) shut() {
	for _, c := range l.backlog {
		c.abort()
	}
	l.closed, l.backlog = true, nil
	delete(l.host.listeners, l.addr.Port())
	l.changed.fire()
	l.host.net.changed.fire()
}

// Dial connects in one round trip, or is refused in one if nothing listens. It
// hangs while a link is cut or no machine is at the address.
func (h *Host) Dial(ctx context.Context, addr string) (net.Conn, error) {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	remote, err := h.parse(addr)
	if err == nil {
		err = h.handshake(ctx, remote)
	}
	var c *conn
	if err == nil {
		c, err = h.connect(remote)
	}
	if err != nil {
		return nil, opError("dial", "tcp", net.TCPAddrFromAddrPort(remote), err)
	}
	return c, nil
}

// handshake waits until remote has been reachable for a round trip.
func (h *Host) handshake(ctx context.Context, remote netip.AddrPort) error {
	n := h.net
	var answer time.Time
	for {
		if err := h.awaitRunning(); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		there, back := n.links[route{h.ip, remote.Addr()}], n.links[route{remote.Addr(), h.ip}]
		if there.Cut || back.Cut || !n.answers(remote) {
			answer = time.Time{}
		} else if answer.IsZero() {
			answer = time.Now().Add(n.segmentDelay(there) + n.segmentDelay(back))
		}
		if passed(answer) {
			return nil
		}
		n.changed.wait(&n.mu, answer, ctx.Done())
	}
}

// answers reports whether a dial to addr would be accepted or refused, rather
// than ignored.
func (n *Net) answers(addr netip.AddrPort) bool {
	h := n.hosts[addr.Addr()]
	if h == nil || h.state == poweredOff {
		return false
	}
	l := h.listeners[addr.Port()]
	return l == nil || len(l.backlog) < maxBacklog
}

func (h *Host) connect(remote netip.AddrPort) (*conn, error) {
	l := h.net.hosts[remote.Addr()].listeners[remote.Port()]
	if l == nil {
		return nil, syscall.ECONNREFUSED
	}
	local, err := h.ephemeral()
	if err != nil {
		return nil, err
	}
	s := newStream(h, local, l.host, remote)
	l.backlog = append(l.backlog, &s.server)
	l.changed.fire()
	return &s.client, nil
}
