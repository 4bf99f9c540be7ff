package txn

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestRetriesEndThoughEachAttemptRenewsTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tries := retries{firstDeadline: time.Now().Add(time.Second)}
		for attempts := 1; tries.allow(errDrifted, time.Now().Add(time.Second)); attempts++ {
			if attempts == 10 {
				t.Fatal("the attempts go on")
			}
			time.Sleep(time.Second)
		}
	})
}
