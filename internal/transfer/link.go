package transfer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"dynonode/internal/wait"
)

const (
	// spoolBytes bounds the part of the stream that has been received and not applied.
	spoolBytes = 16 << 30
	ackPeriod  = 100 * time.Millisecond
	// relinkPause is the time between tries to reach a source that has been lost.
	relinkPause = 250 * time.Millisecond
	// endMarkBytes is the length of the mark that ends a snapshot whose size is not known beforehand.
	endMarkBytes = 40
)

var errSuperseded = errors.New("the source has sent a new snapshot")

// history is a snapshot of the source, and the stream of its writes since then. An offset counts
// the bytes of the source's stream.
type history struct {
	// id is the source's name for its stream, and start the offset of the snapshot.
	id       string
	start    int64
	snapshot scratchFile
	stream   *spool
	// sameData is set unless the source may have lost its data since the history before this one.
	sameData bool
	// applied is the offset up to which the cluster has all writes, or 0. The source is told of it.
	applied atomic.Int64
}

// link is a replica's side of Redis's replication. It stores all that the source sends, and
// after a dropped connection asks for the very next byte. Its reader therefore sees one unbroken
// stream, unless the source no longer has that byte. Then a new history begins.
type link struct {
	from Endpoint
	// histories has the latest history, from when its snapshot is whole until it is taken.
	histories chan *history
	// downloaded is how much of the latest snapshot has come.
	downloaded atomic.Int64

	// These are for the link's own goroutine. The source may rename its stream, as after a failover.
	current  *history
	id       string
	received int64
	// accepted is set once the source has agreed to send a snapshot.
	accepted bool

	mu    sync.Mutex
	state linkState
}

// linkState counts the drops of a link, and has the cause of the latest.
type linkState struct {
	// history is the one whose stream flows, or nil.
	history *history
	drops   int
	cause   error
}

func newLink(from Endpoint) *link { return &link{from: from, histories: make(chan *history, 1)} }

func (l *link) status() linkState {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state
}

// setStatus takes the cause of a drop, or nil once the stream flows.
func (l *link) setStatus(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case cause == nil:
		l.state.history = l.current
	case l.state.history != nil:
		l.state = linkState{drops: l.state.drops + 1, cause: cause}
	}
}

// run returns when ctx ends, if the first snapshot cannot be had, or if the source refuses for good.
func (l *link) run(ctx context.Context) (err error) {
	defer func() { l.abandon(err) }()
	for tries := new(backoff); ; {
		l.downloaded.Store(0)
		err := l.replicate(ctx)
		l.setStatus(err)
		isLost := errors.As(err, new(lostError))
		switch {
		case l.current == nil && isLost && l.accepted:
			if err := tries.after(ctx, err); err != nil {
				return err
			}
		case l.current == nil || !isLost && !errors.As(err, new(notYet)):
			return err
		case !wait.For(ctx, relinkPause):
			return context.Cause(ctx)
		}
	}
}

// abandon ends the present history. Its snapshot is closed by whoever takes it from histories.
func (l *link) abandon(cause error) {
	select {
	case untaken := <-l.histories:
		untaken.snapshot.close()
	default:
	}
	if l.current != nil {
		l.current.stream.close(cause)
	}
}

// notYet is a source's refusal for now.
type notYet struct{ error }

// replicate serves one connection, and returns what has ended it.
func (l *link) replicate(ctx context.Context) error {
	c, err := l.from.connect(ctx)
	if err != nil {
		return notYet{err}
	}
	defer c.close()
	answer, err := l.askForStream(c)
	if err != nil && !l.accepted && ctx.Err() == nil {
		return forbidsReplication(l.from.Addr, "PSYNC", err)
	} else if err != nil {
		return err
	}
	switch words := strings.Fields(answer); {
	case len(words) == 3 && words[0] == "+FULLRESYNC":
		l.accepted = true
		if err := l.begin(c, words[1], numberOf([]byte(words[2]))); err != nil {
			return err
		}
	case len(words) > 0 && words[0] == "+CONTINUE" && l.current != nil:
		if len(words) > 1 {
			l.id = words[1]
		}
	default:
		return l.explainRefusal(refusal(strings.TrimPrefix(answer, "-")))
	}
	l.setStatus(nil)

	ctx, stop := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer stop()
	current := l.current
	helpers.Go(func() { acknowledge(ctx, c, current) })
	return l.receive(c)
}

func (l *link) askForStream(c *conn) (answer string, _ error) {
	// A source that refuses this sends the older form of a snapshot, which will do.
	if _, err := c.do([]command{words("REPLCONF", "capa", "eof", "capa", "psync2")}); err != nil {
		return "", err
	}
	request := words("PSYNC", "?", "-1")
	if l.current != nil {
		request = words("PSYNC", l.id, strconv.FormatInt(l.received+1, 10))
	}
	if err := c.send(request); err != nil {
		return "", err
	}
	return c.line()
}

func (l *link) explainRefusal(no refusal) error {
	switch {
	case no.code() == "NOMASTERLINK":
		return notYet{staleReplica(l.from.Addr)}
	case notRun(no):
		return notYet{fmt.Errorf("%s answers %w", l.from.Addr, no)}
	}
	return forbidsReplication(l.from.Addr, "PSYNC", fmt.Errorf("it answers %w", no))
}

func forbidsReplication(addr, command string, cause error) error {
	return fmt.Errorf("%s does not allow replication (%s: %w). Its user needs +psync +replconf +role. "+
		"Where those cannot be had, stop the writers and import without --follow, or from an RDB file", addr, command, cause)
}

// begin downloads a snapshot. Only a whole one replaces the present history.
func (l *link) begin(c *conn, id string, offset int64) error {
	snapshot, err := newScratchFile("")
	if err != nil {
		return err
	}
	var stream *spool
	if err = l.download(c, snapshot); err == nil {
		stream, err = newSpool(spoolBytes)
	}
	if err != nil {
		snapshot.close()
		return err
	}
	l.abandon(errSuperseded)
	l.current = &history{id: id, start: offset, snapshot: snapshot, stream: stream, sameData: l.current == nil || l.current.sameData && id == l.id}
	l.id = id
	l.received = offset
	l.histories <- l.current
	return nil
}

// download reads "$SIZE" and that many bytes, or "$EOF:MARK" and all up to the mark. After a mark
// the source sends nothing before it has had an acknowledgement.
func (l *link) download(c *conn, file scratchFile) error {
	header, err := c.line()
	if err != nil {
		return err
	}
	mark, marked := strings.CutPrefix(header, "$EOF:")
	size, err := strconv.ParseInt(strings.TrimPrefix(header, "$"), 10, 64)
	if marked && len(mark) != endMarkBytes || !marked && (err != nil || size < 0) {
		return notYet{fmt.Errorf("%s sends %.200q in place of a snapshot", c.addr, header)}
	}
	buffer := make([]byte, 256<<10)
	var tail []byte
	for got := int64(0); marked || got < size; {
		if !marked {
			buffer = buffer[:min(int64(len(buffer)), size-got)]
		}
		n, err := c.read(buffer)
		if err != nil {
			return err
		}
		if _, err := file.Write(buffer[:n]); err != nil {
			return err
		}
		got += int64(n)
		l.downloaded.Store(got)
		tail = append(tail[max(len(tail)-endMarkBytes, 0):], buffer[max(n-endMarkBytes, 0):n]...)
		if marked && bytes.HasSuffix(tail, []byte(mark)) {
			return file.Truncate(got - endMarkBytes)
		}
	}
	return nil
}

func (l *link) receive(c *conn) error {
	for buffer := make([]byte, 256<<10); ; {
		n, err := c.read(buffer)
		if err != nil {
			return err
		}
		if _, err := l.current.stream.Write(buffer[:n]); err != nil {
			return err
		}
		l.received += int64(n)
	}
}

// acknowledge keeps the source from dropping the link. It names what has been applied, not what
// has been received, so the source's own INFO and WAIT tell the truth about the cluster.
func acknowledge(ctx context.Context, c *conn, h *history) {
	for c.send(words("REPLCONF", "ACK", strconv.FormatInt(h.applied.Load(), 10))) == nil && wait.For(ctx, ackPeriod) {
	}
}

// send writes a command that has no reply in the usual form.
func (c *conn) send(line command) error {
	err := c.socket.SetWriteDeadline(time.Now().Add(readTimeout))
	if err == nil {
		_, err = c.socket.Write(encodeCommands([]command{line}))
	}
	return c.lost(err)
}

// line returns the next line that is not empty. A source sends empty ones while it makes a snapshot.
func (c *conn) line() (string, error) {
	for {
		line, err := c.buffered.ReadSlice('\n')
		if text := strings.TrimSpace(string(line)); text != "" || err != nil {
			return text, c.lost(err)
		}
	}
}

func (c *conn) read(p []byte) (int, error) {
	n, err := io.ReadAtLeast(c.buffered, p, 1)
	return n, c.lost(err)
}
