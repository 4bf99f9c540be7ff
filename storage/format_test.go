package storage

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"

	"dynonode/storage/engine"
)

// labelAsLater closes the store, and gives its data the next format.
func (r *rig) labelAsLater() {
	r.close()
	data, err := engine.Open(r.cfg.engineConfig(), engine.ReadWrite)
	r.must(err)
	r.must(data.Update(func(out engine.Changes) error {
		return out.Set(engine.Meta, stateKey, engine.Seal(stateKey, []byte{dataFormat + 1}))
	}))
	r.must(errors.Join(data.Sync(), data.Close()))
}

func TestALaterFormatIsNotSalvaged(t *testing.T) {
	story(t, Config{}, func(_ *testing.T, r *rig) {
		r.labelAsLater()
		r.wantError(r.tryOpen(), "has format 3")
		r.wantError(salvage(r.cfg, errors.New("a bad page"), nil), "has format 3")
	})
}

func TestALaterFormatMayLackABucket(t *testing.T) {
	needsBolt(t)
	story(t, Config{}, func(_ *testing.T, r *rig) {
		r.labelAsLater()
		db, err := bbolt.Open(r.cfg.DataFile, 0o600, nil)
		r.must(err)
		r.must(db.Update(func(tx *bbolt.Tx) error { return tx.DeleteBucket([]byte("dead")) }))
		r.must(db.Close())
		r.wantError(r.tryOpen(), "has format 3")
	})
}

func TestALaterVersionOfPebbleIsNoDamage(t *testing.T) {
	if testEngine != engine.Pebble {
		t.Skip("the test is about Pebble's files")
	}
	story(t, Config{}, func(_ *testing.T, r *rig) {
		r.close()
		r.must(os.WriteFile(filepath.Join(r.cfg.DataFile, "marker.format-version.000099.999"), nil, 0o600))
		r.wantError(r.tryOpen(), "has a later format")
	})
}
