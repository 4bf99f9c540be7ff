package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"dynonode/internal/progress"
	"dynonode/internal/rdb"
)

// rdbFile is an RDB file that has been read once, and found whole.
type rdbFile struct {
	data io.ReaderAt
	size int64
	keys int64
	// libraries has the code of the file's function libraries, by name.
	libraries map[string]string
	// streamDB is the database in which a replication stream goes on from the file.
	streamDB int
}

// ImportFile verifies an RDB file, and only then writes its keys to a server.
func ImportFile(ctx context.Context, path string, to Endpoint, monitor Monitor) (Report, error) {
	file, err := os.Open(path)
	if err != nil {
		return Report{}, err
	}
	defer file.Close()
	source, err := openRDB(ctx, file, path, monitor)
	if err != nil {
		return Report{}, fmt.Errorf("%w; nothing was written", err)
	}
	t, err := openTarget(ctx, to)
	if err != nil {
		return Report{}, err
	}
	defer t.close()
	w := newWriter(t, monitor)
	defer w.close()
	if err := source.readAll(w, "loading", monitor); err != nil {
		return Report{}, err
	}
	return w.finish()
}

// openRDB verifies a file. Its errors call it name.
func openRDB(ctx context.Context, file *os.File, name string, monitor Monitor) (*rdbFile, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	f := &rdbFile{data: file, size: info.Size()}
	err = f.verify(ctx, monitor)
	if err != nil && ctx.Err() == nil {
		err = fmt.Errorf("%s cannot be read: %w", name, err)
	}
	return f, err
}

func (f *rdbFile) verify(ctx context.Context, monitor Monitor) error {
	in, err := rdb.NewReader(f.data, f.size)
	if err != nil {
		return err
	}
	for ; ctx.Err() == nil; f.keys++ {
		if f.keys%scanKeys == 0 {
			monitor.Update(progress.State{Stage: "verifying", Unit: progress.Bytes, Done: in.Offset(), Total: f.size})
		}
		if _, err := in.Next(); errors.Is(err, io.EOF) {
			f.streamDB = in.StreamDB
			f.libraries = map[string]string{}
			for _, code := range in.Libraries {
				f.libraries[libraryName(code)] = string(code)
			}
			return in.Verify()
		} else if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// readAll copies the file into a sink.
func (f *rdbFile) readAll(to sink, stage string, monitor Monitor) error {
	in, err := rdb.NewReader(f.data, f.size)
	for done := int64(0); err == nil; done++ {
		if done%scanKeys == 0 {
			monitor.Update(progress.State{Stage: stage, Unit: "keys", Done: done, Total: f.keys})
		}
		var key rdb.Key
		if key, err = in.Next(); err == nil {
			err = copyValue(key, in.Value, to)
		}
	}
	if err != io.EOF { //nolint:errorlint // one that is wrapped is a lost connection
		return err
	}
	for _, module := range in.Modules {
		monitor.Note(fmt.Sprintf("what the module %q keeps beside its keys is left out", module))
	}
	for _, code := range in.Libraries {
		if err := to.library(code); err != nil {
			return err
		}
	}
	return nil
}

// copyValue gives one key to a sink, as often as that asks for it.
func copyValue(key rdb.Key, read valueReader, to sink) error {
	if key.Type == rdb.Module {
		return to.problem(aboutKey(key.DB, key.Name, unknownType(key.Module)))
	}
	out := &cutter{to: to, next: piece{db: key.DB, key: key.Name}}
	for restarts := 0; ; restarts++ {
		out.restart()
		out.next.expireAt = key.ExpireAt
		err := addValue(out, key.Type, read)
		if err == nil {
			err = out.finish()
		}
		if !errors.Is(err, errAgain) || restarts == maxRestarts {
			return err
		}
	}
}
