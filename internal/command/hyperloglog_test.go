package command

import (
	"bytes"
	"strconv"
	"testing"
)

func TestHyperLogLogsMergeToTheUnion(t *testing.T) {
	a, b := newOverlaid()
	whole, _ := newOverlaid()
	// With so many items, most registers that one side sets are set by the other too.
	for i := range 40000 {
		line := "PFADD k " + strconv.Itoa(i)
		[]*overlaid{a, b}[i%2].run(line)
		whole.run(line)
	}
	a.heal(b)
	want, _ := whole.run("PFCOUNT k")
	for _, r := range []*overlaid{a, b} {
		if got, _ := r.run("PFCOUNT k"); got != want || *hllOf(&r.state) != *hllOf(&whole.state) {
			t.Errorf("the registers are not those of the union: they count %s, and it %s", got, want)
		}
		if reply, entry := r.run("PFADD k 0 1"); reply != ":0" || !entry.Delta.IsZero() {
			t.Errorf("adding known items gives %s and the delta %+v", reply, entry.Delta)
		}
	}
}

func FuzzDecodeHLL(f *testing.F) {
	f.Add([]byte("\x7f\xff"))
	f.Add([]byte("\x00\xfe\x7f\xfb"))
	f.Add([]byte("\x7f"))
	f.Fuzz(func(t *testing.T, body []byte) {
		r, _ := decodeHLL(bytes.Join([][]byte{[]byte("HYLL\x01"), make([]byte, 11), body}, nil))
		if again, problem := decodeHLL(r.encode()); problem != "" || *again != *r || r.estimate() < 0 {
			t.Fatalf("the dense form differs from the sparse: %s", problem)
		}
	})
}
