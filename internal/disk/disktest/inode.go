package disktest

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"

	"dynonode/internal/disk"
)

// inode is a file's contents, and what it takes to undo the unsynced changes.
type inode struct {
	data     disk.File
	settled  int      // the number of changes that a sync has dealt with
	unsynced []change // the others, oldest first
	// stranded has, by offset, what the disk holds in place of the bytes whose sync has failed.
	stranded map[int64]byte
}

// change is a write or a truncation.
type change struct {
	off     int64
	written int64  // zero for a truncation
	old     []byte // the bytes at off that it replaced or cut
	oldSize int64
	same    bool // it wrote what was there already, so no part of it can do harm
}

func (n *inode) size() int64 { return must(n.data.Size()) }

func (n *inode) version() int { return n.settled + len(n.unsynced) }

// settle makes the changes up to a version durable.
func (n *inode) settle(version int) {
	for _, c := range n.take(version) {
		maps.DeleteFunc(n.stranded, func(off int64, _ byte) bool {
			return off >= c.off && (c.written == 0 || off < c.off+c.written)
		})
	}
}

// strand gives up the writes up to a version. The file keeps its size, so what they appended is zeros on the disk.
func (n *inode) strand(version int) {
	if n.stranded == nil {
		n.stranded = map[int64]byte{}
	}
	for _, c := range n.take(version) {
		onDisk := make([]byte, c.written)
		copy(onDisk, c.old)
		for i, b := range onDisk {
			off := c.off + int64(i)
			if _, already := n.stranded[off]; !already {
				n.stranded[off] = b
			}
		}
	}
}

// take removes the unsynced changes up to a version, and returns them.
func (n *inode) take(version int) []change {
	count := max(version-n.settled, 0)
	taken := slices.Clone(n.unsynced[:count])
	n.unsynced = slices.Delete(n.unsynced, 0, count)
	n.settled += count
	return taken
}

func (n *inode) write(p []byte, off int64) {
	if len(p) > 0 {
		n.remember(off, off+int64(len(p)), p)
		must(n.data.WriteAt(p, off))
	}
}

func (n *inode) truncate(size int64) {
	n.remember(size, n.size(), nil)
	check(n.data.Truncate(size))
}

func (n *inode) remember(from, to int64, written []byte) {
	size := n.size()
	old := make([]byte, max(0, min(to, size)-from))
	must(n.data.ReadAt(old, from))
	n.unsynced = append(n.unsynced, change{
		off: from, written: int64(len(written)), old: old, oldSize: size, same: bytes.Equal(written, old),
	})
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
	for off, b := range n.stranded {
		if off < n.size() {
			must(n.data.WriteAt([]byte{b}, off))
		}
	}
	n.stranded = nil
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
	if present <= 0 || c.same {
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
