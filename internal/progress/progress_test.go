package progress

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestPlainLinesAreRare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		d := New(&out)
		for _, s := range []State{{"copying", "keys", 1000, 30000}, {"checking", Bytes, 1 << 20, 0}, {"waiting", "slots", 0, 5}} {
			for second := range int64(15) {
				d.Update(State{s.Stage, s.Unit, s.Done * second, s.Total})
				time.Sleep(time.Second)
			}
		}
		want := "copying: 10,000 of 30,000 keys (33%), 1,000/s, 20s left\n" +
			"checking: 10 MiB, 1.0 MiB/s\n" +
			"waiting: 0 of 5 slots (0%), 0/s\n"
		if out.String() != want {
			t.Errorf("got:\n%s", &out)
		}
	})
}

func TestTerminalLineMakesWayForNotes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		d := &Display{out: &out, terminal: true}
		d.Update(State{"copying", "keys", 0, 4})
		time.Sleep(time.Second)
		d.Update(State{"copying", "keys", 1, 4})
		d.Note("a note")
		d.Clear()
		if want := eraseLine + "copying: 1 of 4 keys (25%), 1/s, 3s left" + eraseLine + "a note\n"; out.String() != want {
			t.Errorf("got %q", &out)
		}
	})
}
