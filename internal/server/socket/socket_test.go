package socket

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"dynonode/internal/headroom"
	"dynonode/internal/resp"
)

var roomy = resp.Limits{Arguments: 100, ValueBytes: 1 << 30, InlineBytes: 100, RequestBytes: 1 << 30}

// feed gives stream to in as reads would, and returns the requests' last arguments and the largest buffer.
func feed(t *testing.T, in *input, stream []byte, mostPerRead int) (values []string, largest int) {
	for len(stream) > 0 {
		n := copy(in.makeRoom(), stream[:min(len(stream), mostPerRead)])
		if n == 0 {
			t.Fatal("no room for a read")
		}
		in.grow(n)
		stream = stream[n:]
		largest = max(largest, cap(in.buf))
		for {
			args, ok, err := in.next(&roomy)
			if err != nil {
				t.Fatal(err)
			}
			if !ok {
				break
			}
			values = append(values, string(args[len(args)-1]))
		}
	}
	return values, largest
}

func TestInputFollowsTheSizeOfRequests(t *testing.T) {
	var in input
	small := resp.AppendStrings(nil, "GET", "k")
	if values, largest := feed(t, &in, bytes.Repeat(small, 20000), 1<<20); len(values) != 20000 || largest != busyBytes {
		t.Errorf("a pipeline gave %d requests in a buffer of %d", len(values), largest)
	}
	value := strings.Repeat("x", 5<<20)
	large := resp.AppendStrings(nil, "SET", "k", value)
	if values, largest := feed(t, &in, large, 100_000); values[0] != value || largest != len(large) {
		t.Errorf("a request of %d bytes took a buffer of %d", len(large), largest)
	}
	in.makeRoom()
	if cap(in.buf) != busyBytes {
		t.Errorf("%d bytes stay allocated", cap(in.buf))
	}
}

func TestAnAnnouncedLengthTakesNoMemory(t *testing.T) {
	var in input
	if _, largest := feed(t, &in, []byte("*1\r\n$500000000\r\n"+strings.Repeat("x", 3000)), 100); largest > 4<<10 {
		t.Errorf("3,000 bytes took a buffer of %d", largest)
	}
	in.release()
	if len(in.buf) < 3000 {
		t.Error("the start of a request was released")
	}
}

func TestALargeRequestIsRefusedIfMemoryStaysShort(t *testing.T) {
	headroom.SetCeiling(1)
	defer headroom.SetCeiling(0)
	synctest.Test(t, func(t *testing.T) {
		var in input
		request := resp.AppendStrings(nil, "SET", "k", strings.Repeat("x", 2*busyBytes))
		feed(t, &in, request[:busyBytes], busyBytes)
		began := time.Now()
		space := in.makeRoom()
		if _, _, err := in.next(&roomy); len(space) > 0 || err == nil || !err.OverLimit || time.Since(began) < memoryTimeout {
			t.Errorf("got room for %d bytes and the error %v, after %v", len(space), err, time.Since(began))
		}
	})
}

func TestBacklogIsAQueue(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	sizes := rand.New(random)
	var b backlog
	var want bytes.Buffer
	for range 500 {
		room := b.room()
		room = room[:sizes.IntN(len(room)+1)]
		_, _ = random.Read(room)
		b.grow(len(room))
		want.Write(room)

		got := make([]byte, sizes.IntN(chunkBytes/2))
		n := b.take(got)
		if !bytes.Equal(got[:n], want.Next(len(got))) || b.size != want.Len() {
			t.Fatalf("took the wrong %d bytes, or has %d left and not %d", n, b.size, want.Len())
		}
	}
}

// pipe returns a Conn whose writes wait for the client, and the count of its write timeouts.
func pipe(t *testing.T) (c *Conn, client net.Conn, timeouts *int) {
	client, socket := net.Pipe()
	t.Cleanup(func() { client.Close() })
	timeouts = new(int)
	c = New(socket, Config{Shutdown: NewShutdown(), WriteTimeout: time.Minute, OnWriteTimeout: func() { *timeouts++ }, OnIdle: func() {}, Bytes: new(ByteCounts)})
	c.SetLimits(&roomy)
	return c, client, timeouts
}

func TestAStalledWriteReadsAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, client, _ := pipe(t)
		go func() {
			_, _ = io.WriteString(client, "PING\r\n")
			_, _ = io.Copy(io.Discard, client)
		}()
		c.WriteInt(1)
		c.Flush()
		if c.Broken() || !c.Fill() {
			t.Fatal("the connection has failed")
		}
		if args, ok, _ := c.Next(); !ok || string(args[0]) != "PING" {
			t.Errorf("got %q", args)
		}
	})
}

func TestAClientThatDoesNotReadTimesOutOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _, timeouts := pipe(t)
		start := time.Now()
		for range 2 {
			c.WriteInt(1)
			c.Flush()
		}
		if !c.Broken() || !c.Ending() || *timeouts != 1 || time.Since(start) != time.Minute {
			t.Errorf("%d timeouts after %v", *timeouts, time.Since(start))
		}
	})
}

func TestAClosedConnectionEndsThoughItHasNothingToWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _, _ := pipe(t)
		c.Close()
		if !c.Ending() {
			t.Error("the input that has been read would still run")
		}
	})
}

func TestAHangUpIsSeenDuringAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, client, _ := pipe(t)
		hungUp := make(chan struct{})
		c.WatchForHangUp(func() { close(hungUp) })
		client.Close()
		<-hungUp
		c.StopReadingAhead()
		if c.Fill() {
			t.Error("a closed connection has input")
		}
	})
}
