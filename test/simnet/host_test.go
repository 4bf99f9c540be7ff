package simnet

import (
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"
)

func TestAddresses(t *testing.T) {
	run(t, func(r *rig) {
		_, err := r.b.Listen(addrB)
		r.is(err, syscall.EADDRINUSE)
		_, err = r.a.Listen(addrB)
		r.is(err, syscall.EADDRNOTAVAIL)
		r.takes(0, func() { _, err = r.a.Dial(r.t.Context(), "10.0.0.2:8") })
		r.is(err, syscall.ECONNREFUSED)

		var unknown *net.DNSError
		if _, err := r.a.Lookup(r.t.Context(), "b"); !errors.As(err, &unknown) {
			r.t.Fatalf("got %v", err)
		}
		r.SetName("b", ipB)
		l, err := r.b.Listen("0.0.0.0:0")
		r.is(err, nil)
		_, port, _ := net.SplitHostPort(l.Addr().String())
		client, err := r.a.Dial(r.t.Context(), "b:"+port)
		r.is(err, nil)
		server, err := l.Accept()
		r.is(err, nil)
		if from := server.RemoteAddr().(*net.TCPAddr); from.AddrPort().Addr() != ipA || from.String() != client.LocalAddr().String() {
			r.t.Fatalf("a dial from %v came from %v", client.LocalAddr(), from)
		}
	})
}

func TestPause(t *testing.T) {
	run(t, func(r *rig) {
		client, server := r.connect()
		other, closing := r.connect()
		reading := r.blocked(func() error { return read(server) })
		r.b.Pause()
		r.send(client, "x")
		r.send(r.dial(), "buffered")
		r.is(closing.Close(), nil)
		r.stillBlocked(reading)
		writing := r.blocked(func() error { return write(server, []byte("y")) })
		ending := r.blocked(func() error { return read(other) })

		r.b.Resume()
		r.is(errors.Join(<-reading, <-writing), nil)
		r.is(<-ending, io.EOF)
		accepted, err := r.listener.Accept()
		r.is(err, nil)
		r.receive(accepted, "buffered")
	})
}

func TestKillEndsEveryCall(t *testing.T) {
	for _, pause := range []bool{false, true} {
		run(t, func(r *rig) {
			client, server := r.connect()
			socket, err := r.b.ListenPacket(":7")
			r.is(err, nil)
			if pause {
				r.b.Pause()
			}
			calls := []<-chan error{
				r.blocked(func() error { return read(server) }),
				r.blocked(func() error { return write(server, make([]byte, 2*window)) }),
				r.blocked(func() error { _, err := r.listener.Accept(); return err }),
				r.blocked(func() error { _, _, err := socket.ReadFrom(nil); return err }),
				r.blocked(func() error { _, err := r.b.Dial(r.t.Context(), "10.0.0.9:7"); return err }),
			}
			r.b.Kill()
			for _, call := range calls {
				r.is(<-call, net.ErrClosed)
			}
			_, err = r.b.Listen(":8")
			r.is(err, net.ErrClosed)
			_, err = io.ReadAll(client)
			r.is(err, syscall.ECONNRESET)
			_, err = r.a.Dial(r.t.Context(), addrB)
			r.is(err, syscall.ECONNREFUSED)
		})
	}
}

func TestPowerOffIsSilentUntilTheNextHost(t *testing.T) {
	run(t, func(r *rig) {
		busy, server := r.connect()
		quiet, _ := r.connect()
		r.SetLink(ipB, ipA, Link{Cut: true})
		r.send(server, "never left")
		r.b.PowerOff()
		r.b.Kill()
		r.Heal()
		r.send(busy, "x")
		busyRead := r.blocked(func() error { return read(busy) })
		dialling := r.blocked(func() error { _, err := r.a.Dial(r.t.Context(), addrB); return err })

		r.Host(ipB)
		r.is(<-busyRead, syscall.ECONNRESET)
		r.is(<-dialling, syscall.ECONNREFUSED)
		quietRead := r.blocked(func() error { return read(quiet) })
		r.send(quiet, "x")
		r.is(<-quietRead, syscall.ECONNRESET)
	})
}

// packetsThrough sends numbered packets over a link, and returns those that arrive.
func packetsThrough(t *testing.T, link Link, count int) (got []byte) {
	run(t, func(r *rig) {
		from, err := r.a.ListenPacket(":0")
		r.is(err, nil)
		to, err := r.b.ListenPacket(addrB)
		r.is(err, nil)
		r.SetLink(ipA, ipB, link)
		for i := range count {
			_, err := from.WriteTo([]byte{byte(i)}, to.LocalAddr())
			r.is(err, nil)
		}
		r.Heal()
		r.is(to.SetDeadline(time.Now().Add(time.Minute)), nil)
		for b := make([]byte, 8); ; got = append(got, b[0]) {
			n, sender, err := to.ReadFrom(b)
			if err != nil {
				r.is(err, os.ErrDeadlineExceeded)
				return
			}
			if n != 1 || sender.String() != from.LocalAddr().String() {
				r.t.Fatalf("%d bytes came from %v", n, sender)
			}
		}
	})
	return got
}

func TestPackets(t *testing.T) {
	if got := packetsThrough(t, Link{}, 2*maxPackets); len(got) != maxPackets || !slices.IsSorted(got) {
		t.Errorf("a flood delivered %v", got)
	}
	if got := packetsThrough(t, Link{Cut: true}, 10); len(got) != 0 {
		t.Errorf("a cut link delivered %v", got)
	}
	bad := Link{Jitter: time.Second, Loss: 0.5}
	got := packetsThrough(t, bad, 200)
	if len(got) < 70 || len(got) > 130 || slices.IsSorted(got) {
		t.Errorf("a bad link delivered %v", got)
	}
	if again := packetsThrough(t, bad, 200); !slices.Equal(got, again) {
		t.Errorf("one seed delivered %v and then %v", got, again)
	}
}
