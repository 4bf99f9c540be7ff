package request

import (
	"runtime"
	"testing"

	"dynonode/internal/wire"
)

func TestACountAloneTakesLittleMemory(t *testing.T) {
	const count = 1 << 20
	header := new(Header).Append(nil)
	run := append(wire.AppendCount(new(Header).Append(nil), 1), byte(Run), 0, 0, 0)
	for name, start := range map[string][]byte{"tasks": header, "commands": run} {
		payload := append(wire.AppendCount(start, count), make([]byte, count+1)...)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := ReadBundle(payload)
		runtime.ReadMemStats(&after)
		if taken := after.TotalAlloc - before.TotalAlloc; err == nil || taken > 2*count {
			t.Errorf("a false count of %s got %v, and took %d bytes", name, err, taken)
		}
	}
}
