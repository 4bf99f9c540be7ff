package storage

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"dynonode/coordinator/paxos"
	"dynonode/internal/disk"
	"dynonode/internal/wait"
	"dynonode/ring"
	"dynonode/storage/engine"
	"dynonode/storage/wal"
)

// A store loads its data file and its log when it is opened. It loads them again, while the node runs, if
// it has failed to read the engine: the log has every write that matters, and memory may be wrong. If the
// cause was damage, a salvage comes first. Meanwhile the store refuses all work, and other replicas serve.

// maxReloadPause bounds the pause after a reload has failed. A salvage that finds no room fills the disk
// each time that it is tried.
const maxReloadPause = time.Minute

// loaded is what load has found.
type loaded struct {
	engine   engine.Engine
	contents *contents
	log      wal.Replayed
	isNew    bool
}

// load opens the engine and replays the log. It builds the result apart from s, which may be in use.
func (s *Store) load() (found loaded, err error) {
	if err := finishReplacement(s.cfg.DataFile); err != nil {
		return loaded{}, err
	}
	opened, err := engine.Open(s.cfg.engineConfig(), engine.ReadWrite)
	if err != nil {
		return loaded{}, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, opened.Close())
		}
	}()
	scratch := &Store{cfg: s.cfg, engine: opened, metrics: s.metrics, damaged: s.damaged}
	scratch.diskLoad.noteSize(opened.UsedBytes())
	scratch.groups = map[paxos.GroupID]*group{}
	scratch.ceilings = map[ring.NodeID]uint64{}
	newest, err := scratch.loadState()
	if err != nil {
		return loaded{}, err
	}
	replay := replay{s: scratch}
	log, err := wal.Replay(s.logConfig(), scratch.firstSegment(), replay.apply)
	if err == nil {
		err = replay.merge()
	}
	if err != nil {
		return loaded{}, cmp.Or(scratch.reloadFor, err)
	}
	if log.End.Segment < newest {
		return loaded{}, disk.Damaged(s.cfg.LogDir.Path(wal.SegmentName(newest)), errors.New("it is missing"))
	}
	return loaded{opened, &scratch.contents, log, newest == 0}, nil
}

// isDamage reports whether err is damage to the data file.
func (s *Store) isDamage(err error) bool {
	damage, ok := errors.AsType[*disk.Damage](err)
	return ok && damage.Path == s.cfg.DataFile
}

// salvageAndLoad is load for a data file that has shown some damage.
func (s *Store) salvageAndLoad(damage error) (loaded, error) {
	err := salvage(s.cfg, damage, s.stop)
	if errors.Is(err, errNothingLeft) {
		return loaded{}, damage
	}
	if err != nil {
		return loaded{}, fmt.Errorf("%s is damaged, and what can be read of it could not be copied to a new file: %w", s.cfg.DataFile, err)
	}
	return s.load()
}

// breakDown takes the store out of use until it has been reloaded. The caller holds mu.
func (s *Store) breakDown(cause error) {
	if s.broken != nil {
		return
	}
	s.broken = cause
	s.reloadFor = cause
	if damage, ok := errors.AsType[*disk.Damage](cause); ok { // without the advice, which is for a file beyond help
		s.broken = fmt.Errorf("%s is damaged (%w), and is being salvaged", damage.Path, damage.Cause)
	}
	s.requestCheckpoint()
}

// reloadIfBroken reports whether the store can be used.
func (s *Store) reloadIfBroken() (usable bool) {
	s.mu.Lock()
	cause := s.reloadFor
	usable = s.broken == nil
	s.mu.Unlock()
	if cause == nil || time.Now().Before(s.nextReload) {
		return usable
	}

	firstTry := s.reloadPause == 0
	if firstTry && !s.isDamage(cause) {
		s.cfg.Logger.Error("the data cannot be read at present, and will be loaded again", "err", cause)
	}
	found, err := s.reload(cause)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err == nil:
		s.install(found)
		s.cfg.Logger.Info("storage is in use again")
	case errors.Is(err, errClosed):
	case errors.As(err, new(*disk.Damage)):
		s.broken = err
		s.reloadFor = nil
		s.cfg.Logger.Error("storage has failed", "err", err)
	default:
		s.broken = err
		s.reloadPause = min(max(2*s.reloadPause, upkeepInterval), maxReloadPause)
		if !s.isDamage(cause) { // that costs little
			s.reloadPause = upkeepInterval
		}
		s.nextReload = time.Now().Add(s.reloadPause)
		if firstTry {
			s.cfg.Logger.Error("storage could not be loaded again; the node goes on trying", "err", err)
		}
	}
	return err == nil
}

func (s *Store) reload(cause error) (loaded, error) {
	// Nothing else appends while the store is broken. A log that has failed lacks only records that nobody
	// was told are safe, so the reload loses what a crash would.
	seq, err := s.log.Append(logDeltas, nil, Prompt, true)
	if err == nil {
		err = s.log.Await(seq, time.Now().Add(wal.StuckAfter))
	}
	if err != nil && s.log.Failure() == nil {
		return loaded{}, err
	}

	s.engineMu.Lock()
	if s.engine != nil {
		_ = s.engine.Close() // the log has all that this could have saved
		s.engine = nil
	}
	s.engineMu.Unlock()

	if s.isDamage(cause) {
		return s.salvageAndLoad(cause)
	}
	found, err := s.load()
	if s.isDamage(err) {
		return s.salvageAndLoad(err)
	}
	return found, err
}

// install puts a broken store back into use. The caller holds mu.
func (s *Store) install(found loaded) {
	s.engineMu.Lock()
	s.engine = found.engine
	s.engineMu.Unlock()
	s.contents = *found.contents
	s.measureEngine(weight{})
	s.warmth = warmth{placement: s.warmth.placement}
	for _, x := range s.ranks.byPosition { // it may have been built from rows that could not be read
		s.ranks.drop(x)
	}
	s.broken = nil
	s.reloadFor = nil
	s.reloadPause = 0
	s.reloads++
	s.signalRoom()
	wait.Signal(s.damaged)
}
