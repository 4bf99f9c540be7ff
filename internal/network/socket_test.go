package network_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"dynonode/internal/network"
)

func socketPair(t *testing.T) (dialled, accepted net.Conn) {
	listener, err := network.OS{}.Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if dialled, err = (network.OS{}).Dial(t.Context(), listener.Addr().String()); err != nil {
		t.Fatal(err)
	}
	if accepted, err = listener.Accept(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { dialled.Close(); accepted.Close() })
	return dialled, accepted
}

func TestASocketCarriesMoreThanItsBuffersHoldAndThenEnds(t *testing.T) {
	from, to := socketPair(t)
	sent, outcome := make([]byte, 16<<20+1), make(chan error)
	rand.Read(sent)
	go func() {
		_, err := from.Write(sent)
		outcome <- errors.Join(err, from.Close())
	}()
	got, err := io.ReadAll(to)
	if err := errors.Join(err, <-outcome); err != nil || !bytes.Equal(got, sent) {
		t.Fatalf("%d of %d bytes: %v", len(got), len(sent), err)
	}
}

func TestASocketFailsAsTheStandardOneDoes(t *testing.T) {
	conn, other := socketPair(t)
	if err := conn.SetDeadline(time.Now().Add(20 * time.Millisecond)); err != nil {
		t.Fatal(err)
	}
	var timeout net.Error
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) || !errors.As(err, &timeout) || !timeout.Timeout() {
		t.Errorf("a read past its deadline: %v", err)
	}
	if n, err := conn.Write([]byte("late")); n != 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a write past its deadline: %d, %v", n, err)
	}
	if err := conn.SetDeadline(time.Time{}); err != nil {
		t.Fatal(err)
	}

	if _, err := conn.Write([]byte("ab")); err != nil {
		t.Fatal(err)
	}
	if _, err := other.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	other.Close() // with a byte unread
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("a read after a reset: %v", err)
	}
	if _, err := other.Read(make([]byte, 1)); !errors.Is(err, net.ErrClosed) {
		t.Errorf("a read after Close: %v", err)
	}
}
