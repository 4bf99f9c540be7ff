package admin

import (
	"context"
	"log/slog"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
)

func TestGuard(t *testing.T) {
	const near, far, token = "127.0.0.1:5", "192.0.2.1:5", "the token of this node"
	const bearer = "Authorization: Bearer " + token
	work := func(context.Context, url.Values, *Caller) (string, error) { return "", nil }
	for _, c := range []struct {
		token, caller, host, headers string
		code                         int
	}{
		{"", near, "127.0.0.1:9180", "", 200},
		{token, near, "localhost:9180", "User-Agent: Go-http-client/1.1", 200},
		{token, "[::1]:5", "[::1]", "", 200},
		{token, far, "node1:9180", bearer, 200},
		{token, far, "127.0.0.1:9180", "", 401},
		{token, far, "node1:9180", bearer + "x", 401},
		{"", far, "node1:9180", "Authorization: Bearer ", 401},
		{token, near, "127.0.0.1:9180", "X-Forwarded-For: 192.0.2.1", 401},
		{"", near, "rebound.example:9180", "", 401},
		{"", near, "127.0.0.1.example", "", 401},
		{"", near, "127.0.0.1:9180", "Origin: null", 403},
		{"", near, "127.0.0.1:9180", "Sec-Fetch-Site: cross-site", 403},
		{"", near, "0.0.0.0:9180", "User-Agent: Mozilla/5.0", 403},
		{token, far, "node1:9180", bearer + "\nOrigin: http://node1:9180", 403},
	} {
		server := NewServer(fakeNode{}, Operations{"work": work}, prometheus.NewRegistry(), slog.New(slog.DiscardHandler))
		server.Token = c.token
		call := func(method, path string) int {
			w, r := httptest.NewRecorder(), httptest.NewRequest(method, path, nil)
			r.RemoteAddr, r.Host = c.caller, c.host
			for header := range strings.SplitSeq(c.headers, "\n") {
				name, value, _ := strings.Cut(header, ": ")
				r.Header.Set(name, value)
			}
			server.Handler.ServeHTTP(w, r)
			return w.Code
		}
		if op, profile := call("POST", "/work"), call("GET", "/debug/pprof/goroutine"); op != c.code || profile != c.code {
			t.Errorf("%+v: the operation answers %d, and the profile %d", c, op, profile)
		}
		if health, line := call("GET", "/healthz"), call("GET", "/debug/pprof/cmdline"); health != 200 || line == 200 {
			t.Errorf("%+v: /healthz answers %d, and the command line %d", c, health, line)
		}
	}
}
