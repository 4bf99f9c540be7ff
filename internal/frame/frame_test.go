package frame

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
)

func encode(bodies ...[]byte) []byte {
	var b []byte
	for _, body := range bodies {
		start := len(b)
		b = append(Begin(b), body...)
		End(b, start)
	}
	return b
}

func readAll(r *Reader) ([][]byte, error) {
	var bodies [][]byte
	for {
		body, err := r.Next()
		if err != nil {
			return bodies, err
		}
		bodies = append(bodies, slices.Clone(body))
	}
}

func readerOf(b []byte) *Reader { return NewReader(bytes.NewReader(b), 0, int64(len(b))) }

func TestLayout(t *testing.T) {
	const want = "\x00\x00\x00\x09\xcb\xf4\x39\x26123456789"
	if got := encode([]byte("123456789")); string(got) != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestRecordsAroundTheBufferSize(t *testing.T) {
	var want [][]byte
	for i, n := range []int{1, readAhead - 20, 30, readAhead, 3 * readAhead, 5, readAhead - HeaderSize} {
		want = append(want, bytes.Repeat([]byte{byte(i + 1)}, n))
	}
	file := slices.Concat([]byte("before"), encode(want...), []byte("after"))
	end := int64(len(file) - len("after"))
	r := NewReader(bytes.NewReader(file), int64(len("before")), end)
	got, err := readAll(r)
	if !errors.Is(err, io.EOF) || !slices.EqualFunc(got, want, bytes.Equal) || r.Offset() != end {
		t.Fatalf("read %d records up to offset %d, then %v", len(got), r.Offset(), err)
	}
}

func TestDamageKeepsTheRecordsBeforeIt(t *testing.T) {
	bodies := [][]byte{[]byte("a"), []byte("second"), {0, 0, 0}}
	file := encode(bodies...)
	for at := range file {
		intact := 0
		for len(encode(bodies[:intact+1]...)) <= at {
			intact++
		}
		readers := []*Reader{NewReader(bytes.NewReader(file[:at]), 0, int64(len(file)))}
		for bit := range 8 {
			flipped := slices.Clone(file)
			flipped[at] ^= 1 << bit
			readers = append(readers, readerOf(flipped))
		}
		for _, r := range readers {
			got, err := readAll(r)
			if !errors.Is(err, ErrBroken) || !slices.EqualFunc(got, bodies[:intact], bytes.Equal) {
				t.Fatalf("damage at %d: read %q, then %v", at, got, err)
			}
		}
	}
}

func TestZeroedSpaceAndWildLengthsAreNoRecords(t *testing.T) {
	for _, file := range [][]byte{make([]byte, 64), bytes.Repeat([]byte{0xff}, 64)} {
		r := readerOf(file)
		if _, err := r.Next(); !errors.Is(err, ErrBroken) || len(r.buf) > len(file) {
			t.Errorf("%x: got %v with a buffer of %d bytes", file[:4], err, len(r.buf))
		}
	}
}

type failingFile struct{ err error }

func (f failingFile) ReadAt([]byte, int64) (int, error) { return 0, f.err }

func TestAnIOErrorIsNotDamage(t *testing.T) {
	want := errors.New("input/output error")
	if _, err := NewReader(failingFile{want}, 0, 100).Next(); !errors.Is(err, want) || errors.Is(err, ErrBroken) {
		t.Fatalf("got %v", err)
	}
}

func FuzzReader(f *testing.F) {
	two := encode([]byte("one"), []byte("two"))
	for _, seed := range [][]byte{nil, two, two[:len(two)-1], make([]byte, 16), bytes.Repeat([]byte{0xff}, 16)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		r := readerOf(file)
		bodies, err := readAll(r)
		if !bytes.Equal(encode(bodies...), file[:r.Offset()]) {
			t.Fatalf("%q are not the records before offset %d", bodies, r.Offset())
		}
		want := ErrBroken
		if r.Offset() == int64(len(file)) {
			want = io.EOF
		}
		if !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	})
}
