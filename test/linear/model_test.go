package linear

import (
	"strings"
	"testing"
)

func TestCheckTellsRightFromWrong(t *testing.T) {
	for story, legal := range map[string]bool{
		"SET k 1 → OK; INCR k → 2; APPEND k 3 → 2; GETDEL k → 23; DEL k → 0": true,
		"SET k 1 → OK; SET k 2 → OK; GET k → 1":                              false,
		"INCR k → 1; INCR k → 1":                                             false,
		"SET k 1 NX → OK; SET k 2 NX → OK":                                   false,
		"INCR k → -UNCERTAIN x; GET k → (nil); GET k → 1":                    true,
		"INCR k → -UNCERTAIN x; GET k → 1; GET k → (nil)":                    false,
		"INCR k → -UNCERTAIN x; GET k → 2":                                   false,
		"SET k 1 → -NOQUORUM x; GET k → 1":                                   false,
		"SET k 7 NX → -UNCERTAIN x; INCR k → 1; GET k → 7":                   false,
	} {
		h := NewHistory()
		for step := range strings.SplitSeq(story, "; ") {
			command, reply, _ := strings.Cut(step, " → ")
			h.End(h.Begin(0, "a", strings.Fields(command)...), reply)
		}
		if err := Check(h.ByKey()["k"]); (err == nil) != legal {
			t.Errorf("%s: legal is %v, but the check says %v", story, legal, err)
		}
	}
}
