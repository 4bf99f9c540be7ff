package main

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"dynonode/test/cluster"
)

// cacheFiles reads the nodes' files, so that the system has them cached. Some systems drop
// pages that have been idle for a minute, however much memory is free.
func cacheFiles(nodes ...*cluster.Node) (err error) {
	for _, node := range nodes {
		err = errors.Join(err, filepath.WalkDir(node.DataDir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				err = readThrough(path)
			}
			if errors.Is(err, fs.ErrNotExist) { // the node has removed it
				return nil
			}
			return err
		}))
	}
	return err
}

func readThrough(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(io.Discard, file)
	return err
}
