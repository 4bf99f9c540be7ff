package glob

import (
	"strings"
	"testing"
)

// What patterns mean is compared with Redis in test/differential.

func TestMatchDoesNotBacktrackWithoutEnd(t *testing.T) {
	pattern, name := strings.Repeat("a*", 100)+"b", strings.Repeat("a", 1000)
	if Match([]byte(pattern), []byte(name)) || !Match([]byte(pattern), []byte(name+"b")) {
		t.Error("wrong answer")
	}
}
