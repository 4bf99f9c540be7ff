// Package admin is a node's HTTP side: health, status and metrics. No route waits
// on a peer or on the request queue.
package admin

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Status is the body of /status.
type Status struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Cluster string `json:"cluster"`
	Epoch   uint32 `json:"epoch"`
	Ready   bool   `json:"ready"`
	// Storage is "ok", or why the node does not store all that it is sent.
	Storage      string `json:"storage"`
	Keys         int64  `json:"keys"`
	HintsPending int64  `json:"hints_pending"`
	// Peers includes the node itself.
	Peers []Peer `json:"peers"`
}

// Peer is a member as the node sees it.
type Peer struct {
	Name         string  `json:"name"`
	DC           string  `json:"dc"`
	Rack         string  `json:"rack"`
	State        string  `json:"state"`
	Phi          float64 `json:"phi"`
	SkewSeconds  float64 `json:"clock_skew_seconds"`
	HintsPending int64   `json:"hints_pending"`
}

// Node is what the routes report on.
type Node interface {
	Ready() bool
	Status() Status
}

// NewServer returns the server of node's routes.
func NewServer(node Node, metrics prometheus.Gatherer, logger *slog.Logger) *http.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !node.Ready() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		out := json.NewEncoder(w)
		out.SetIndent("", "  ")
		_ = out.Encode(node.Status()) // the caller has hung up
	})
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	const patience = 10 * time.Second
	return &http.Server{
		Handler: mux, ReadTimeout: patience, WriteTimeout: patience, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 16 << 10, ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelDebug),
	}
}
