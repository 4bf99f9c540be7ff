package disk

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eachDir(t *testing.T, test func(*testing.T, Dir)) {
	t.Run("memory", func(t *testing.T) { test(t, NewMemory()) })
	t.Run("os", func(t *testing.T) {
		dir, err := OpenOS(t.TempDir())
		check(t, err)
		test(t, dir)
	})
}

func TestNames(t *testing.T) {
	eachDir(t, func(t *testing.T, dir Dir) {
		_, err := dir.ReadFile("a")
		for _, err := range []error{err, dir.Rename("a", "b"), dir.Remove("a")} {
			if !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("missing file: got %v", err)
			}
		}
		for _, name := range []string{"d", "c", "b", "a"} {
			check(t, dir.WriteFile(name, []byte("file "+name)))
		}
		f, err := dir.Open("a")
		check(t, err)
		check(t, dir.Rename("a", "c"))
		check(t, dir.Remove("d"))
		_, err = f.WriteAt([]byte("F"), 0)
		check(t, errors.Join(err, f.Sync(), f.Close()))
		if names, _ := dir.List(); !slices.Equal(names, []string{"b", "c"}) {
			t.Errorf("listed %q", names)
		}
		if data, _ := dir.ReadFile("c"); string(data) != "File a" {
			t.Errorf("the renamed file holds %q", data)
		}
		if err := f.Sync(); !errors.Is(err, fs.ErrClosed) {
			t.Errorf("closed file: got %v", err)
		}
	})
}

func TestFilesBehaveLikeASlice(t *testing.T) {
	eachDir(t, func(t *testing.T, dir Dir) {
		f, err := dir.Open("f")
		check(t, err)
		defer f.Close()
		random := rand.New(rand.NewPCG(1, 1))
		position := func() int { return max(0, random.IntN(4)*chunkSize+random.IntN(9)-4) }
		var model []byte
		resize := func(n int) { model = append(model, make([]byte, max(0, n-len(model)))...)[:n] }
		for step := range 500 {
			off, p := position(), bytes.Repeat([]byte{byte(step) | 1}, 1+position()/2)
			if random.IntN(3) == 0 {
				err = f.Truncate(int64(off))
				resize(off)
			} else {
				_, err = f.WriteAt(p, int64(off))
				resize(max(len(model), off+len(p)))
				copy(model[off:], p)
			}
			check(t, err)
			from := min(position(), len(model))
			got := bytes.Repeat([]byte{0xee}, len(model)+1)
			n, err := f.ReadAt(got, int64(from))
			size, _ := f.Size()
			if !errors.Is(err, io.EOF) || !bytes.Equal(got[:n], model[from:]) || size != int64(len(model)) {
				t.Fatalf("step %d: the file differs from the model (read: %v)", step, err)
			}
		}
	})
}

func TestOSFilesArePrivate(t *testing.T) {
	dir, err := OpenOS(filepath.Join(t.TempDir(), "new", "data"))
	check(t, err)
	f, err := dir.Open("opened")
	check(t, err)
	check(t, errors.Join(f.Close(), dir.WriteFile("written", nil)))
	for name, want := range map[string]fs.FileMode{"": 0o700, "opened": 0o600, "written": 0o600} {
		info, err := os.Stat(dir.Path(name))
		check(t, err)
		if got := info.Mode().Perm(); got != want {
			t.Errorf("%s has mode %v, want %v", dir.Path(name), got, want)
		}
	}
}

func TestMemoryHoldsNoMoreThanTheFile(t *testing.T) {
	var c chunks
	held := func() (n int64) {
		for _, part := range c.parts[:cap(c.parts)] {
			n += int64(cap(part))
		}
		return n
	}
	for c.size < 20*chunkSize {
		c.writeAt(make([]byte, 1000), c.size)
	}
	for _, size := range []int64{c.size, 3*chunkSize + 1, 0} {
		if c.truncate(size); held() >= size+chunkSize {
			t.Errorf("%d bytes held for a file of %d", held(), size)
		}
	}
}
