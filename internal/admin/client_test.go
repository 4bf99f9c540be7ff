package admin

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"dynonode/internal/progress"
)

func serve(t *testing.T, op Operation) (*Server, Client) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := NewServer(fakeNode{}, Operations{"work": op}, prometheus.NewRegistry(), slog.New(slog.DiscardHandler))
	go func() { _ = server.Serve(listener) }() // until Close
	t.Cleanup(func() { server.Close() })
	return server, Client{Addr: listener.Addr().String()}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an error with %q", err, text)
	}
}

func TestOperationReachesItsCaller(t *testing.T) {
	sent := bytes.Repeat([]byte("data"), maxData)
	server, client := serve(t, func(_ context.Context, args url.Values, caller *Caller) (string, error) {
		if !args.Has("name") {
			return "", errors.New("no name")
		}
		caller.Note("a note")
		_, err := caller.Write(sent)
		return "done for " + args.Get("name"), err
	})
	var shown, data bytes.Buffer
	result, err := client.Run(t.Context(), "work", url.Values{"name": {"a&b"}}, progress.New(&shown), &data)
	if err != nil || result != "done for a&b" || !strings.Contains(shown.String(), "a note\n") || !bytes.Equal(data.Bytes(), sent) {
		t.Errorf("got %q, %v, %q and %d bytes", result, err, &shown, data.Len())
	}
	_, err = client.Run(t.Context(), "work", nil, progress.New(io.Discard), io.Discard)
	wantError(t, err, "no name")
	_, err = client.Run(t.Context(), "other", nil, progress.New(io.Discard), io.Discard)
	wantError(t, err, "404")
	wantError(t, client.Ready(t.Context()), "not ready")
	if status, err := client.Status(t.Context()); err != nil || len(status.Peers) != 1 {
		t.Errorf("got %+v, %v", status, err)
	}

	w, fromPage := httptest.NewRecorder(), httptest.NewRequest("POST", "/work", nil)
	fromPage.Header.Set("Origin", "http://example.com")
	if server.Handler.ServeHTTP(w, fromPage); w.Code != 403 {
		t.Errorf("a browser got %d", w.Code)
	}
}

func TestOperationEndsWithEitherSide(t *testing.T) {
	begun, ended := make(chan struct{}), make(chan struct{}, 1)
	server, client := serve(t, func(ctx context.Context, _ url.Values, _ *Caller) (string, error) {
		begun <- struct{}{}
		<-ctx.Done()
		ended <- struct{}{}
		return "", ctx.Err()
	})
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	go func() { <-begun; hangUp() }()
	_, err := client.Run(ctx, "work", nil, progress.New(io.Discard), io.Discard)
	wantError(t, err, "canceled")
	<-ended

	go func() { <-begun; server.Close() }()
	_, err = client.Run(t.Context(), "work", nil, progress.New(io.Discard), io.Discard)
	wantError(t, err, "the node")
	<-ended
}
