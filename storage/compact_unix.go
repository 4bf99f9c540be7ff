//go:build unix

package storage

import (
	"io/fs"
	"os"
	"syscall"
)

// copyOwner keeps a file that root has made for a node within the node's reach.
func copyOwner(file *os.File, like fs.FileInfo) error {
	owner, ok := like.Sys().(*syscall.Stat_t)
	if !ok || os.Geteuid() != 0 {
		return nil
	}
	return file.Chown(int(owner.Uid), int(owner.Gid))
}
