package hintstore

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"dynonode/internal/disk"
	"dynonode/internal/disk/disktest"
	"dynonode/ring"
)

const testTTL = time.Hour

// rig is a store with a faulty disk and fake peers, which start out away.
type rig struct {
	*Store
	t   *testing.T
	dir *disktest.Dir
	cfg Config

	mu       sync.Mutex
	up       map[ring.NodeID]bool
	onShip   func(ctx context.Context, peer ring.NodeID, payloads []byte) error
	received map[ring.NodeID][]string
	polls    int
}

// run gives test a rig that is not open yet, and a fake clock.
func run(t *testing.T, seed uint64, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, dir: disktest.New(seed), up: map[ring.NodeID]bool{}, received: map[ring.NodeID][]string{}}
		r.cfg = Config{Dir: r.dir, Cluster: "ours", TTL: testTTL, MaxBytes: 64 << 20, Ready: r.ready, Ship: r.ship}
		defer r.crash((*disktest.Dir).Kill)
		test(r)
	})
}

func (r *rig) open() {
	r.t.Helper()
	var err error
	r.Store, err = Open(r.cfg)
	r.check(err)
}

func (r *rig) reopen() {
	r.t.Helper()
	r.check(r.Close())
	r.open()
}

func (r *rig) crash(how func(*disktest.Dir) *disktest.Dir) {
	r.dir = how(r.dir)
	r.cfg.Dir = r.dir
	if r.Store != nil {
		_ = r.Close() // its disk is gone
	}
}

func (r *rig) powerCut() {
	r.t.Helper()
	r.crash((*disktest.Dir).PowerCut)
	r.open()
}

func (r *rig) ready(peer ring.NodeID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.polls++
	return r.up[peer]
}

func (r *rig) ship(ctx context.Context, peer ring.NodeID, payloads []byte) error {
	if r.onShip != nil {
		if err := r.onShip(ctx, peer, payloads); err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.received[peer] = append(r.received[peer], strings.Fields(string(payloads))...)
	return nil
}

func (r *rig) setUp(peer ring.NodeID, up bool) {
	r.mu.Lock()
	r.up[peer] = up
	r.mu.Unlock()
	r.Wake()
}

func (r *rig) got(peer ring.NodeID) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.received[peer])
}

// words returns payloads that can be told apart when they are concatenated.
func words(names ...string) [][]byte {
	var payloads [][]byte
	for _, name := range names {
		payloads = append(payloads, []byte(name+" "))
	}
	return payloads
}

// padded returns a word of a given size.
func padded(name string, size int) [][]byte {
	return [][]byte{[]byte(name + strings.Repeat(" ", size-len(name)))}
}

func (r *rig) commit(peer ring.NodeID, payloads [][]byte) error {
	reservation, err := r.Reserve([]ring.NodeID{peer}, payloads)
	if err != nil {
		return err
	}
	return reservation.Commit()
}

func (r *rig) sync(peers ...ring.NodeID) error { return r.Sync(r.t.Context(), peers) }

func advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// expectDrain brings a peer back, and checks all that it has ever received.
func (r *rig) expectDrain(peer ring.NodeID, want ...string) {
	r.t.Helper()
	r.setUp(peer, true)
	advance(10 * time.Second)
	if got := r.got(peer); !slices.Equal(got, want) {
		r.t.Fatalf("peer %d received %q, want %q", peer, got, want)
	}
	r.expect("pending", r.PendingFor(peer), 0)
	r.expect("file size", r.fileSize(peer), 0)
}

func (r *rig) fileSize(peer ring.NodeID) int64 {
	data, _ := r.dir.ReadFile(segmentName(peer))
	return int64(len(data))
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) expect(what string, got, want int64) {
	r.t.Helper()
	if got != want {
		r.t.Fatalf("%s: got %d, want %d", what, got, want)
	}
}

func count(c prometheus.Counter) int64 { return int64(testutil.ToFloat64(c)) }

// segmentOf returns the file of peer 1 with hints that expire after a TTL.
func segmentOf(names ...string) []byte {
	b := encodeHeader("ours", 1)
	for _, payload := range words(names...) {
		b = appendHint(b, hint{instant(time.Now().Add(testTTL).UnixNano()), payload})
	}
	return b
}

// hookedDir lets a test step into the calls that disktest never fails.
type hookedDir struct {
	disk.Dir
	rename func(do func() error) error
	read   func() error
}

func (d hookedDir) Rename(from, to string) error {
	return d.rename(func() error { return d.Dir.Rename(from, to) })
}

func (d hookedDir) Open(name string) (disk.File, error) {
	f, err := d.Dir.Open(name)
	if d.read != nil {
		f = hookedFile{f, d.read}
	}
	return f, err
}

type hookedFile struct {
	disk.File
	read func() error
}

func (f hookedFile) ReadAt(p []byte, off int64) (int, error) {
	if err := f.read(); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, off)
}
