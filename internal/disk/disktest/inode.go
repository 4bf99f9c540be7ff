package disktest

import (
	"math/rand/v2"
	"slices"

	"dynonode/internal/disk"
)

// inode is a file's contents, and what it takes to undo the unsynced changes.
type inode struct {
	data     disk.File
	settled  int      // the number of changes that are durable
	unsynced []change // the others, oldest first
}

// change is a write or a truncation.
type change struct {
	off     int64
	written int64  // zero for a truncation
	old     []byte // the bytes at off that it replaced or cut
	oldSize int64
}

func (n *inode) size() int64 { return must(n.data.Size()) }

func (n *inode) version() int { return n.settled + len(n.unsynced) }

// settle makes the changes up to a version durable.
func (n *inode) settle(version int) {
	if version > n.settled {
		n.unsynced = slices.Delete(n.unsynced, 0, version-n.settled)
		n.settled = version
	}
}

func (n *inode) write(p []byte, off int64) {
	if len(p) > 0 {
		n.remember(off, off+int64(len(p)), int64(len(p)))
		must(n.data.WriteAt(p, off))
	}
}

func (n *inode) truncate(size int64) {
	n.remember(size, n.size(), 0)
	check(n.data.Truncate(size))
}

func (n *inode) remember(from, to, written int64) {
	size := n.size()
	old := make([]byte, max(0, min(to, size)-from))
	must(n.data.ReadAt(old, from))
	n.unsynced = append(n.unsynced, change{off: from, written: written, old: old, oldSize: size})
}

// losePower keeps a random number of the unsynced changes, the last of them
// perhaps in part, and sometimes damages the kept ones.
func (n *inode) losePower(random *rand.Rand) {
	kept := random.IntN(len(n.unsynced) + 1)
	for _, c := range slices.Backward(n.unsynced[kept:]) {
		n.undo(c, 0)
	}
	if kept > 0 {
		if last := n.unsynced[kept-1]; last.written > 0 && random.IntN(2) == 0 {
			n.undo(last, random.Int64N(last.written))
		}
		for random.IntN(3) == 0 {
			n.damage(n.unsynced[random.IntN(kept)], random)
		}
	}
	n.settle(n.version())
}

// undo takes back the latest change, but for the first keep bytes that it wrote.
func (n *inode) undo(c change, keep int64) {
	size := c.oldSize
	if keep > 0 {
		size = max(size, c.off+keep)
	}
	check(n.data.Truncate(size))
	if keep < int64(len(c.old)) {
		must(n.data.WriteAt(c.old[keep:], c.off+keep))
	}
}

// damage zeroes or garbles a stretch of what c wrote, as when the disk stored
// later pages and not this one.
func (n *inode) damage(c change, random *rand.Rand) {
	present := min(c.written, n.size()-c.off)
	if present <= 0 {
		return
	}
	skip := random.Int64N(present)
	stretch := make([]byte, 1+random.Int64N(present-skip))
	if random.IntN(2) == 0 {
		for i := range stretch {
			stretch[i] = byte(random.Uint32())
		}
	}
	must(n.data.WriteAt(stretch, c.off+skip))
}

// check is for calls on disk.Memory, which fail only when misused.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
