package cluster

import (
	"fmt"
	"time"
)

// Patience bounds every wait. Only a failure takes this long, even on a busy machine.
const Patience = 90 * time.Second

// Await calls check until it returns nil, or returns its last error after Patience.
func Await(check func() error) error {
	deadline := time.Now().Add(Patience)
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %v: %w", Patience, err)
		}
		time.Sleep(pause)
	}
}
