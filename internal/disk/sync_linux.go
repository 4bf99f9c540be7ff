package disk

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// syncData uses fdatasync, which spares a journal commit when only the file's
// times have changed.
func syncData(f *os.File) error {
	// Control keeps a concurrent Close from handing the descriptor to another file.
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var syncErr error
	err = raw.Control(func(fd uintptr) {
		syncErr = unix.Fdatasync(int(fd))
		for errors.Is(syncErr, unix.EINTR) {
			syncErr = unix.Fdatasync(int(fd))
		}
	})
	if err != nil {
		syncErr = fs.ErrClosed // the only way in which Control fails
	}
	if syncErr != nil {
		return &fs.PathError{Op: "fdatasync", Path: f.Name(), Err: syncErr}
	}
	return nil
}
