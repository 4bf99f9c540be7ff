package simnet

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"
)

var ipA, ipB = netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("10.0.0.2")

const addrB = "10.0.0.2:7"

// rig is two hosts, of which b listens.
type rig struct {
	*Net
	t        *testing.T
	a, b     *Host
	listener net.Listener
}

// run also checks, through synctest, that killing the hosts ends every call.
func run(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		n := New(1)
		r := &rig{Net: n, t: t, a: n.Host(ipA), b: n.Host(ipB)}
		var err error
		r.listener, err = r.b.Listen(":7")
		r.is(err, nil)
		defer r.a.Kill()
		defer r.b.Kill()
		test(r)
	})
}

func (r *rig) is(got, want error) {
	r.t.Helper()
	if !errors.Is(got, want) {
		r.t.Fatalf("got %v, want %v", got, want)
	}
}

func (r *rig) dial() net.Conn {
	r.t.Helper()
	c, err := r.a.Dial(r.t.Context(), addrB)
	r.is(err, nil)
	return c
}

func (r *rig) connect() (client, server net.Conn) {
	r.t.Helper()
	client = r.dial()
	server, err := r.listener.Accept()
	r.is(err, nil)
	return client, server
}

func (r *rig) send(c net.Conn, text string) {
	r.t.Helper()
	r.is(write(c, []byte(text)), nil)
}

func (r *rig) receive(c net.Conn, want string) {
	r.t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(c, got); err != nil || string(got) != want {
		r.t.Fatalf("read %q and %v, want %q", got, err, want)
	}
}

func (r *rig) takes(want time.Duration, do func()) {
	r.t.Helper()
	start := time.Now()
	if do(); time.Since(start) != want {
		r.t.Fatalf("took %v, want %v", time.Since(start), want)
	}
}

func read(c net.Conn) error {
	_, err := c.Read(make([]byte, 1))
	return err
}

func write(c net.Conn, b []byte) error {
	_, err := c.Write(b)
	return err
}

// blocked starts a call, and checks that it has not returned an hour later.
func (r *rig) blocked(call func() error) <-chan error {
	r.t.Helper()
	result := make(chan error, 1)
	go func() { result <- call() }()
	r.stillBlocked(result)
	return result
}

func (r *rig) stillBlocked(result <-chan error) {
	r.t.Helper()
	select {
	case err := <-result:
		r.t.Fatalf("the call returned %v", err)
	case <-time.After(time.Hour):
	}
}
