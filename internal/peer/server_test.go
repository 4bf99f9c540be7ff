package peer

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"
)

func TestStrangersAreRefused(t *testing.T) {
	for reason, change := range map[string]func(*Config){
		`"b" is not in the cluster of "a"`: func(c *Config) { c.Cluster = func() string { return "another" } },
		`this is "c", not "b"`:             func(c *Config) { c.Name = "c" },
	} {
		story(t, func(t *testing.T, r *rig) {
			cfg := config("b", r.there)
			change(&cfg)
			r.serveAs(cfg)
			if o := r.echo(); !errors.Is(o.err, ErrNotSent) || !strings.Contains(o.err.Error(), reason) {
				t.Fatalf("got %v, want %s", o.err, reason)
			}
		})
	}
}

func TestVersionsMustOverlap(t *testing.T) {
	for lowest, code := range map[uint64]uint8{maxVersion: codeOK, maxVersion + 1: codeRefused} {
		story(t, func(t *testing.T, r *rig) {
			r.serve()
			conn, in := r.dial(false)
			greeting := hello{lowest, maxVersion + 1, "cluster", "a", "b"}.append(nil)
			r.must(writeAll(conn, appendFrame(nil, header{code: uint8(opHello)}, greeting), timeout))
			if h, answer, err := awaitHandshake(in); h.code != code {
				t.Fatalf("from version %d: code %d, %q, %v", lowest, h.code, answer, err)
			}
		})
	}
}

func TestACallerThatDoesNotFinishIsDropped(t *testing.T) {
	frame := appendFrame(nil, header{code: uint8(opHello)}, []byte("payload"))
	for _, greeted := range []bool{false, true} {
		for _, sent := range []int{0, 1, headerSize, len(frame) - 1} {
			story(t, func(t *testing.T, r *rig) {
				r.serve()
				conn, _ := r.dial(greeted)
				r.must(writeAll(conn, frame[:sent], timeout))
				r.must(conn.SetReadDeadline(time.Now().Add(timeout + pulse)))
				_, err := io.Copy(io.Discard, conn)
				if kept, idle := errors.Is(err, os.ErrDeadlineExceeded), greeted && sent == 0; kept != idle {
					t.Fatalf("greeted %v, then %d bytes: %v", greeted, sent, err)
				}
			})
		}
	}
}

func requests(op Op, count int) []byte {
	return bytes.Repeat(appendFrame(nil, header{code: uint8(op), id: 1, millis: 60_000}, nil), count)
}

func TestOpenRequestsAreBounded(t *testing.T) {
	story(t, func(t *testing.T, r *rig) {
		r.serve()
		conn, _ := r.dial(true)
		r.must(writeAll(conn, requests(opHold, maxCalls+10), timeout))
		before := r.settled()
		before[0](nil, nil)
		if after := r.settled(); len(before) != maxCalls || len(after) != maxCalls+1 {
			t.Fatalf("%d requests were started, and %d after one answer", len(before), len(after))
		}
	})
}

func TestACallerThatNeverReadsIsHeldBackAndDropped(t *testing.T) {
	story(t, func(t *testing.T, r *rig) {
		r.serve()
		large, answered := make([]byte, maxQueueBytes/2+1), make(chan bool, 100)
		r.server.Handle(OpFetch, func(_ Message, answer Answer) {
			answered <- true
			answer(large, nil)
		})
		conn, _ := r.dial(true)
		r.must(writeAll(conn, requests(OpFetch, cap(answered)), timeout))
		time.Sleep(timeout + pulse)
		_, _ = io.Copy(io.Discard, conn) // ends only if the connection has
		if len(answered) > 4 {           // a queue being written, and one behind it
			t.Fatalf("%d answers were made", len(answered))
		}
	})
}

func TestSlowHandlersAreBounded(t *testing.T) {
	story(t, func(t *testing.T, r *rig) {
		r.serve()
		r.server.HandleSlow(OpFetch, func(ctx context.Context, _ Message) ([]byte, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		})
		for range maxSlow {
			r.send(OpFetch, nil, time.Minute)
		}
		if o := r.send(OpFetch, nil, time.Minute)(); !errors.As(o.err, new(*Refusal)) || o.took > 0 {
			t.Fatalf("%+v", o)
		}
		r.works()
	})
}

func TestShutdownDuringARead(t *testing.T) {
	story(t, func(t *testing.T, r *rig) {
		r.serve()
		r.dial(false)
		conn, _ := r.dial(true)
		r.must(writeAll(conn, requests(opEcho, 1)[:5], timeout))
		call, start := r.send(opHold, nil, time.Minute), time.Now()
		r.settled()[0]([]byte("ready"), nil)
		r.server.Close()
		if o := call(); string(o.answer) != "ready" || time.Since(start) > 2*pulse {
			t.Fatalf("%+v after %v", o, time.Since(start))
		}
	})
}

func TestThePortIsFreeAfterClose(t *testing.T) {
	story(t, func(_ *testing.T, r *rig) {
		for range 200 {
			r.serve()
			r.server.Close()
		}
	})
}

// recording is a connection that plays back bytes.
type recording struct {
	net.Conn
	bytes *bytes.Reader
}

func (r recording) Read(b []byte) (int, error)    { return r.bytes.Read(b) }
func (recording) SetReadDeadline(time.Time) error { return nil }

func FuzzFrames(f *testing.F) {
	f.Add(appendFrame(requests(opEcho, 2), header{codeOK, 1, 2, 3}, []byte("payload")))
	f.Add([]byte("\x3f\xff\xff\xff a header that promises a gigabyte"))
	f.Fuzz(func(t *testing.T, data []byte) {
		in := newFrameReader(recording{bytes: bytes.NewReader(data)}, timeout)
		for again := []byte(nil); ; {
			h, payload, err := in.next(MaxPayload)
			if err != nil {
				if !bytes.HasPrefix(data, again) || errors.Is(err, io.EOF) != (len(again) == len(data)) {
					t.Fatalf("read %x, then %v", again, err)
				}
				return
			}
			again = appendFrame(again, h, payload)
		}
	})
}
