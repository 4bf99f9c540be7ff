package storage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"dynonode/internal/collection"
	"dynonode/internal/record"
	"dynonode/ring"
)

// zadd removes the member if score is empty.
func zadd(key, member, score string, time uint64) record.Delta {
	cells := record.Record{Head: record.Head{Stamp: stamp(time), Value: []byte(score), Deleted: score == ""}}
	return record.Delta{
		Key: keyOf(key), Record: record.Record{Shape: record.Shape{Stamp: stamp(time), Type: record.SortedSet}},
		Elements: []record.Element{{Type: record.SortedSet, Name: []byte(member), Cells: cells}},
	}
}

// rowsOf returns the keys of all rows, forwards and then backwards.
func rowsOf(c *collection.Collection) (keys []string) {
	for _, from := range []string{"", "\xff"} {
		if rows := c.Rows(); rows != nil {
			next := rows.From([]byte(from), from != "")
			for w := next(); w.Key != nil && bytes.Equal(w.Value, rows.Get(w.Key)); w = next() {
				keys = append(keys, string(w.Key))
			}
		}
	}
	return keys
}

func (r *rig) rows(name string) (keys []string, err error) {
	_, err = r.Read(func(reader *Reader) {
		found := reader.Get(keyOf(name))
		keys = rowsOf(found.Collection())
	})
	return keys, err
}

func TestElementsMatchACollectionInMemoryThroughCheckpointsAndCrashes(t *testing.T) {
	for seed := range uint64(6) {
		story(t, Config{MemtableBytes: 1 << (11 + 3*(seed%3))}, func(t *testing.T, r *rig) {
			random := rand.New(rand.NewPCG(seed, 0))
			var own record.Record
			var want collection.Collection
			for step := range uint64(400) {
				time, member := 1+step+random.Uint64N(40), fmt.Sprint(random.IntN(60))
				if random.IntN(40) == 0 {
					member = strings.Repeat("m", 40<<10)
				}
				d := zadd("z", member, fmt.Sprint(random.IntN(9)), time)
				switch random.IntN(60) {
				case 0:
					d = del("z", time)
				case 1:
					d = record.NewFlush(d.Key.Slot(), record.AllDBs, stamp(time))
				case 2:
					r.reopen()
				case 3:
					r.kill()
					r.open()
				case 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15:
					d = zadd("z", member, "", time)
				}
				r.write(d)
				own = record.Merge(own, d.Record)
				want.Merge(own.Head, d.Elements)
				got, err := r.rows("z")
				if found := r.get("z"); err != nil || !slices.Equal(got, rowsOf(&want)) || found.Digest() != want.Summarize().KeyDigest(found.Key, &own) {
					t.Fatalf("seed %d, step %d: %d rows, want %d; error %v", seed, step, len(got), len(rowsOf(&want)), err)
				}
			}
		})
	}
}

// zaddAll adds the numbers from one to before another to z.
func zaddAll(from, to int, time uint64) (deltas []record.Delta) {
	for i := from; i < to; i++ {
		deltas = append(deltas, zadd("z", fmt.Sprint(i), "1", time))
	}
	return deltas
}

// bucketsAddUp reports whether the digests of z's buckets are the sums of their elements.
func (r *rig) bucketsAddUp() bool {
	var sums [ring.Slots]record.Digest
	r.must(r.ElementDigests(keyOf("z"), 0, ring.Slots-1, func(b ring.Slot, d record.Digest) { sums[b] = sums[b].Add(d) }))
	r.must(r.ScanElements(keyOf("z"), 0, 1<<64-1, func(hash uint64, e record.Element) bool {
		sums[bucketOf(hash)] = sums[bucketOf(hash)].Sub(e.Digest())
		return true
	}))
	return sums == [ring.Slots]record.Digest{}
}

func TestBucketDigestsFollowTheWrites(t *testing.T) {
	story(t, Config{}, func(t *testing.T, r *rig) {
		for step, deltas := range [][]record.Delta{
			zaddAll(0, 10, 1), zaddAll(0, 5000, 2), zaddAll(4000, 6000, 4), {del("z", 3)}, append(zaddAll(0, 2000, 9), del("z", 5)),
			append([]record.Delta{del("z", 10)}, zaddAll(0, 2000, 11)...),
		} {
			r.write(deltas...)
			if !r.bucketsAddUp() {
				t.Fatalf("step %d: the buckets are not the sums of their elements", step)
			}
		}
	})
}

// flushMarked flushes z with the text "precious" in its key's row, and in no row of its elements.
func (r *rig) flushMarked() {
	at := int64(binary.BigEndian.Uint64([]byte("precious")))
	r.write(record.Delta{Key: keyOf("z"), Record: record.Record{Expiry: record.Expiry{Stamp: stamp(1), At: at}}})
	r.reopen()
}

func TestBucketDigestsDoNotOutliveADamagedKey(t *testing.T) {
	needsBolt(t)
	story(t, Config{}, func(t *testing.T, r *rig) {
		r.write(zaddAll(0, 2000, 1)...)
		r.flushMarked()
		r.bucketsAddUp() // which has them kept
		r.flip("precious", 0)
		r.write(zaddAll(0, 1500, 1)...)
		if !r.get("z").Damaged || !r.bucketsAddUp() {
			t.Error("the buckets still count the elements that were lost")
		}
	})
}

func TestADamagedRowThatTheMemoryTableHidesCostsNoElement(t *testing.T) {
	needsBolt(t)
	story(t, Config{}, func(t *testing.T, r *rig) {
		r.write(zaddAll(0, 100, 1)...)
		r.flushMarked()
		r.write(zadd("z", "new", "1", 2))
		want, err := r.rows("z")
		r.must(err)
		r.flip("precious", 0)
		r.must(r.Scan(SlotSpan(keyOf("z").Slot()), func(*Found) bool { return true }))
		r.Repaired(keyOf("z").Pos) // repair finds nothing to fetch
		r.reopen()
		if got, err := r.rows("z"); err != nil || !slices.Equal(got, want) {
			t.Errorf("%d of %d rows are left; error %v", len(got), len(want), err)
		}
	})
}

func TestADamagedElementIsNeverServedAndTheOthersAreKept(t *testing.T) {
	needsBolt(t)
	story(t, Config{}, func(t *testing.T, r *rig) {
		lost := zadd("z", "b", "31415926", 1)
		r.write(zadd("z", "a", "1", 1), lost, zadd("z", "c", "3", 1))
		whole := r.get("z")
		r.close()
		r.flip("31415926", 2)
		r.open()
		if _, err := r.rows("z"); !errors.Is(err, ErrDamaged) {
			t.Fatalf("the read gave %v", err)
		}
		if found := r.get("z"); !found.Damaged || found.Elements.Live[record.SortedSet] != 2 {
			t.Fatalf("found %+v", found)
		}
		r.reopen()
		r.write(lost)
		r.Repaired(lost.Key.Pos)
		if found := r.get("z"); found.Damaged || found.Digest() != whole.Digest() {
			t.Errorf("after mending: %+v", found)
		}
	})
}

func TestTheDeltaOfALongStringSaysThatItHasChunks(t *testing.T) {
	story(t, Config{}, func(t *testing.T, r *rig) {
		d := del("long", 1)
		d.Record.Shape = record.Shape{Stamp: stamp(2), Type: record.Chunk}
		for _, index := range []string{"", "0000", "0001", "0002"} {
			cells := set("", strings.Repeat("v", 16<<10), 2).Record
			d.Elements = append(d.Elements, record.Element{Type: record.Chunk, Name: append(stamp(1).Append(nil), index...), Cells: cells})
		}
		r.write(d)
		r.read(func(w *Writer) {
			found := w.Get(d.Key)
			if sent := found.Delta().Elements; len(sent) != 1 || sent[0].Digest() != d.Elements[0].Digest() {
				t.Errorf("the delta has %d elements, want the header alone", len(sent))
			}
		})
	})
}
