package admin

import (
	"embed"
	"encoding/json"
	"net/http"
)

// pagePolicy lets the page load its own files and nothing else. Trusted types make
// the browser refuse any string as markup.
const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

//go:embed page
var pageFiles embed.FS

// Observed is what the status page shows of a node. No method may wait on a peer.
type Observed interface {
	Status() Status
	Activity() Activity
	Ring() Ring
	Locate(key []byte) Location
}

// addObservers adds the routes that only show the node.
func addObservers(mux *http.ServeMux, node Observed) {
	show := func(path string, serve http.HandlerFunc) {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", pagePolicy)
			w.Header().Set("X-Content-Type-Options", "nosniff")
			w.Header().Set("Cache-Control", "no-store")
			serve(w, r)
		})
	}
	show("/{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, pageFiles, "page/index.html") })
	show("/page/{file}", http.FileServerFS(pageFiles).ServeHTTP)
	show("/status", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, node.Status()) })
	show("/activity", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, node.Activity()) })
	show("/ring", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, node.Ring()) })
	show("/locate", func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		if !query.Has("key") {
			http.Error(w, "name a key: /locate?key=KEY", http.StatusBadRequest)
			return
		}
		writeJSON(w, node.Locate([]byte(query.Get("key"))))
	})
}

func writeJSON[T Status | Activity | Ring | Location](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	out := json.NewEncoder(w)
	out.SetIndent("", "  ")
	_ = out.Encode(body) // the caller has hung up
}
