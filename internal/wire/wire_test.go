package wire

import (
	"errors"
	"math"
	"reflect"
	"testing"
)

type sample struct {
	small       uint16
	wide, short uint64
	flag        bool
	words       []string
}

func readSample(r *Reader) sample {
	return sample{r.Uint16(), r.Uint64(), r.Uvarint(), r.Bool(), ReadList(r, (*Reader).Text)}
}

func TestOnlyTheWholeMessageReadsBack(t *testing.T) {
	want := sample{513, 1 << 60, math.MaxUint64, true, []string{"", "word"}}
	b := AppendBool(AppendUvarint(AppendUint64(AppendUint16(nil, want.small), want.wide), want.short), want.flag)
	b = AppendList(b, want.words, func(word string, b []byte) []byte { return AppendString(b, word) })
	if r := NewReader(b); !reflect.DeepEqual(readSample(r), want) || r.Close() != nil {
		t.Errorf("the message does not read back: %v", r.Err())
	}
	for cut := range b {
		r := NewReader(b[:cut])
		if readSample(r); !errors.Is(r.Close(), ErrShort) {
			t.Errorf("cut at %d: %v", cut, r.Err())
		}
	}
	r := NewReader(append(b, 0))
	if readSample(r); !errors.Is(r.Close(), ErrTrailing) {
		t.Errorf("an extra byte: %v", r.Err())
	}
}

func TestAHugeCountIsAnError(t *testing.T) {
	r := NewReader(AppendUvarint(nil, math.MaxUint64))
	if got := r.Bytes(); len(got) > 0 || r.Err() == nil {
		t.Fatalf("read %q, %v", got, r.Err())
	}
}
