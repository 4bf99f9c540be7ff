package storage

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/bbolt"

	"dynonode/internal/disk"
	"dynonode/internal/disk/disktest"
	"dynonode/internal/record"
	"dynonode/ring"
	"dynonode/storage/engine"
)

const spreadKeys = 2000

func spreadName(i int) string { return fmt.Sprintf("key-%05d", i) }

// spreadValue is different for each key, and fills pages quickly.
func spreadValue(i int) string { return fmt.Sprintf("value-%05d-%0200d", i, 0) }

// spread stores keys all over the slots, with a tombstone for every tenth, and flushes them.
func (r *rig) spread() (all []record.Delta) {
	for i := range spreadKeys {
		if i%10 == 9 {
			all = append(all, del(spreadName(i), 5))
		} else {
			all = append(all, set(spreadName(i), spreadValue(i), 5))
		}
	}
	r.write(all...)
	r.close()
	return all
}

// spoil overwrites the page or block that holds text, in either engine.
func (r *rig) spoil(text string) {
	if testEngine == engine.Bolt {
		r.editData(func(data []byte) {
			clear(data[bytes.Index(data, []byte(text))/engine.PageSize*engine.PageSize:][:engine.PageSize])
		})
		return
	}
	files, err := filepath.Glob(filepath.Join(r.cfg.DataFile, "*.sst"))
	r.must(err)
	for _, path := range files {
		data, err := os.ReadFile(path)
		r.must(err)
		r.must(os.WriteFile(path, bytes.ReplaceAll(data, []byte(text), bytes.ToUpper([]byte(text))), 0o600))
	}
}

// readAll checks that each key is right or known to be damaged. It waits out a salvage.
func (r *rig) readAll(all []record.Delta) (damaged int) {
	r.t.Helper()
	for _, d := range all {
		found, err := r.tryGet(d.Key)
		if err != nil {
			r.wantError(err, "is damaged")
			synctest.Wait()
			found = r.get(string(d.Key.Name))
		}
		if found.Damaged {
			damaged++
		} else if found.Record.Digest(d.Key) != d.Record.Digest(d.Key) {
			r.t.Fatalf("%s is %+v, and is not said to be damaged", d.Key.Name, found.Record)
		}
	}
	return damaged
}

func TestADamagedPageCostsOnlyItsSlots(t *testing.T) {
	story(t, Config{}, func(t *testing.T, r *rig) {
		all := r.spread()
		r.spoil(spreadValue(7))
		r.open()
		r.write(set("logged", "before the salvage", 6))
		if damaged := r.readAll(all); damaged == 0 || damaged > spreadKeys/20 {
			t.Fatalf("%d keys are damaged", damaged)
		}
		r.want("logged", "before the salvage")
		r.kill()
		r.open()

		victim := keyOf(spreadName(7))
		var slots ring.SlotSet
		slots.Add(victim.Slot())
		_, countErr := r.CountSlots(&slots, 0)
		scanErr := r.ScanValues(SlotSpan(victim.Slot()), func(*Found) bool { return true })
		if !errors.Is(countErr, ErrDamaged) || !errors.Is(scanErr, ErrDamaged) {
			t.Errorf("counting a lost slot gives %v, and listing it %v", countErr, scanErr)
		}
		r.write(set(spreadName(7), "from a stale replica", 4))
		if !r.get(spreadName(7)).Damaged {
			t.Error("an old write has passed for the lost one")
		}

		loss := r.LostSlots()
		r.write(all...)
		for slot := range loss.Slots.All() {
			r.Refilled(loss, slot)
		}
		r.reopen()
		if damaged := r.readAll(all); damaged > 0 || !r.LostSlots().Slots.Empty() {
			t.Errorf("%d keys are damaged after the refill", damaged)
		}
	})
}

func TestAKeyOfALostSlotIsSoundOnceItIsSetAgain(t *testing.T) {
	story(t, Config{}, func(t *testing.T, r *rig) {
		all := r.spread()
		r.spoil(spreadValue(7))
		r.open()
		before := r.LostSlots()
		r.readAll(all)
		r.write(set(spreadName(7), "new", 6))
		r.want(spreadName(7), "new")
		if r.Refilled(before, keyOf(spreadName(7)).Slot()) {
			t.Error("a pull from before the salvage has refilled a slot")
		}
		r.must(r.Checkpoint(t.Context())) // another's checkpoint does not hide the reload
		r.wantError(r.SaveRemovals(t.Context(), before.reloads), "may be back")
	})
}

// Any page may be hit: a leaf, a branch, the slots' states, a collection, the list of free pages or the root.
func TestNoDamagedPageGivesAWrongAnswer(t *testing.T) {
	needsBolt(t)
	story(t, Config{}, func(t *testing.T, r *rig) {
		large := record.Delta{Key: keyOf("large"), Record: record.Record{Shape: record.Shape{Stamp: stamp(5), Type: record.Hash}}}
		for i := range 200 {
			cells := record.Record{Head: record.Head{Stamp: stamp(5), Value: []byte(spreadValue(i))}}
			large.Elements = append(large.Elements, record.Element{Type: record.Hash, Name: []byte(spreadName(i)), Cells: cells})
		}
		r.write(large)
		all := r.spread()
		sound, err := os.ReadFile(r.cfg.DataFile)
		r.must(err)

		// One page of each kind, and some more by chance.
		db, err := bbolt.Open(r.cfg.DataFile, 0o600, nil)
		r.must(err)
		var pages []int
		r.must(db.View(func(tx *bbolt.Tx) error {
			for _, bucket := range []*bbolt.Bucket{
				tx.Bucket([]byte("live")), tx.Bucket([]byte("dead")), tx.Bucket([]byte("slots")),
				tx.Bucket([]byte("elements")).Bucket(appendRowKey(nil, large.Key)),
			} {
				pages = append(pages, int(bucket.Root()))
			}
			last := int(tx.Size() / engine.PageSize)
			for page := 2; page < last; page++ {
				if info, _ := tx.Page(page); info.Type == "freelist" {
					pages = append(pages, page)
				}
			}
			random := rand.New(rand.NewPCG(1, 2))
			for range 3 {
				pages = append(pages, 4+random.IntN(last-10))
			}
			return nil
		}))
		r.must(db.Close())

		for _, page := range pages {
			data := bytes.Clone(sound)
			clear(data[page*engine.PageSize:][:engine.PageSize])
			r.must(os.WriteFile(r.cfg.DataFile, data, 0o600))
			r.open()
			r.readAll(all)
			elements := 0
			if r.ScanElements(large.Key, 0, math.MaxUint64, func(uint64, record.Element) bool { elements++; return true }) != nil {
				synctest.Wait()
			}
			if elements != len(large.Elements) && !r.get("large").Damaged {
				t.Errorf("page %d: %d elements are left", page, elements)
			}
			r.check()
			r.kill()
		}
	})
}

func TestAnInterruptedSalvageIsFinishedBehindALink(t *testing.T) {
	story(t, Config{}, func(t *testing.T, r *rig) {
		r.write(set("a", "1", 1))
		r.close()
		target := filepath.Join(t.TempDir(), "data")
		relative, err := filepath.Rel(filepath.Dir(r.cfg.DataFile), target)
		r.must(err)
		r.must(os.Rename(r.cfg.DataFile, target+salvageSuffix))
		r.must(os.Mkdir(target+replacedSuffix, 0o700))
		r.must(os.Symlink(relative, r.cfg.DataFile))
		r.open()
		r.want("a", "1")
		if _, err := os.Stat(target + replacedSuffix); err == nil {
			t.Error("the damaged data is still there")
		}
	})
}

// starved is an engine whose reads and writes fail for want of something.
type starved struct {
	engine.Engine
	reads, writes error
}

type failedView struct {
	engine.Snapshot
	err error
}

func (v failedView) Close() error { return errors.Join(v.Snapshot.Close(), v.err) }

func (s starved) Snapshot() engine.Snapshot { return failedView{s.Engine.Snapshot(), s.reads} }

func (s starved) Update(work func(engine.Changes) error) error {
	if s.writes != nil {
		return s.writes
	}
	return s.Engine.Update(work)
}

func TestAShortageInAReadIsNoDamageAndPasses(t *testing.T) {
	story(t, Config{}, func(t *testing.T, r *rig) {
		r.write(set("k", "v", 1))
		synctest.Wait()
		r.engine = starved{Engine: r.engine, reads: disk.Damaged(r.cfg.DataFile, syscall.EMFILE)}
		_, err := r.tryGet(keyOf("k"))
		r.wantError(err, "no file descriptor")
		if strings.Contains(err.Error(), "damaged") {
			t.Error(err)
		}
		synctest.Wait()
		r.want("k", "v")
		r.write(set("k", "w", 2))
	})
}

func TestWritesGoOnWhileCheckpointsLackFileDescriptors(t *testing.T) {
	story(t, Config{}, func(t *testing.T, r *rig) {
		synctest.Wait()
		sound := r.engine
		r.engine = starved{Engine: sound, writes: syscall.EMFILE}
		r.write(set("a", "1", 1))
		r.wantError(r.Checkpoint(t.Context()), "too many open files")
		time.Sleep(3 * upkeepInterval)
		r.write(set("b", "2", 1))

		synctest.Wait()
		r.engineMu.Lock()
		r.engine = sound
		r.engineMu.Unlock()
		r.must(r.Checkpoint(t.Context()))
		r.crash((*disktest.Dir).PowerCut)
		r.open()
		r.want("a", "1")
		r.want("b", "2")
	})
}
