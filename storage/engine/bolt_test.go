package engine

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestNoUpdateBuildsOnMetaPagesThatMayNotBeDurable(t *testing.T) {
	b, err := openBolt(filepath.Join(t.TempDir(), "data.db"), ReadWrite)
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	// bbolt keeps its own handle, so only the write-back fails with this one.
	readOnly, err := os.Open(b.path)
	if err != nil {
		t.Fatal(err)
	}
	defer readOnly.Close()
	writable := b.file

	for _, step := range []struct {
		name     string
		file     *os.File
		outcome  error
		wantWork bool
	}{
		{"the first, with no write-back", readOnly, nil, false},
		{"the first", writable, nil, true},
		{"one that follows a success, and fails", readOnly, errors.New("failed"), true},
		{"the retry, with no write-back", readOnly, nil, false},
		{"the retry", writable, nil, true},
	} {
		b.file = step.file
		worked := false
		err := b.Update(func(Changes) error {
			worked = true
			return step.outcome
		})
		if worked != step.wantWork || !worked && err == nil {
			t.Fatalf("%s: the work ran: %v, with the error %v", step.name, worked, err)
		}
	}
}

func TestSyncWritesBackTheMetaPagesOfAnEarlierRun(t *testing.T) {
	b, err := openBolt(filepath.Join(t.TempDir(), "data.db"), ReadWrite)
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	writable := b.file
	readOnly, err := os.Open(b.path)
	if err != nil {
		t.Fatal(err)
	}
	defer readOnly.Close()

	b.file = readOnly
	if b.Sync() == nil {
		t.Error("Sync has succeeded with no write-back")
	}
	b.file = writable
	if err := b.Sync(); err != nil {
		t.Error(err)
	}
}
