package admin

import (
	"encoding/json"
	"net/http"
)

// Observed is what the status page shows of a node.
type Observed interface {
	Status() Status
}

// addObservers adds the routes that only show the node.
func addObservers(mux *http.ServeMux, node Observed) {
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, node.Status()) })
}

func writeJSON[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	_ = out.Encode(body) // the caller has hung up
}
