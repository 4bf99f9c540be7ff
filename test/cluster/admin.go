package cluster

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"dynonode/internal/admin"
)

var httpClient = http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{}} // no proxy

// StatusError is an HTTP status other than 200.
type StatusError int

func (e StatusError) Error() string { return fmt.Sprint("HTTP status ", int(e)) }

// Get returns the body of an admin route.
func (n *Node) Get(path string) ([]byte, error) {
	response, err := httpClient.Get("http://" + n.AdminAddr + path)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s of node %s: %w", path, n.Name, StatusError(response.StatusCode))
	}
	return io.ReadAll(response.Body)
}

// Status returns /status.
func (n *Node) Status() (status admin.Status, err error) {
	body, err := n.Get("/status")
	if err == nil {
		err = json.Unmarshal(body, &status)
	}
	return status, err
}

// Sees returns an error unless the node sees each of peers in state.
func (n *Node) Sees(state string, peers ...*Node) error {
	status, err := n.Status()
	if err != nil {
		return err
	}
	for _, peer := range peers {
		if !slices.ContainsFunc(status.Peers, func(p admin.Peer) bool { return p.Name == peer.Name && p.State == state }) {
			return fmt.Errorf("%s does not see %s as %s: %+v", n.Name, peer.Name, state, status.Peers)
		}
	}
	return nil
}

// Metric returns the sum of the series that have this name and all the labels, each
// written as `peer="a"`. With no such series it is 0, as for a counter not yet used.
func (n *Node) Metric(name string, labels ...string) (sum float64, err error) {
	body, err := n.Get("/metrics")
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(body)) {
		lacks := func(label string) bool { return !strings.Contains(line, label) }
		if !strings.HasPrefix(line, name+" ") && !strings.HasPrefix(line, name+"{") || slices.ContainsFunc(labels, lacks) {
			continue
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		if err != nil {
			return 0, err
		}
		sum += value
	}
	return sum, nil
}
