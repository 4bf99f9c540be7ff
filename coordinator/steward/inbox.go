package steward

import (
	"errors"
	"sync"
	"time"

	"dynonode/coordinator/paxos"
	"dynonode/coordinator/request"
	"dynonode/internal/peer"
	"dynonode/internal/record"
	"dynonode/internal/wait"
)

// The inbox refuses bundles past these bounds. One bundle may be larger.
const maxInboxJobs, maxInboxBytes = 1 << 17, 256 << 20

var errInboxFull = errors.New("the steward has too much work waiting")

// job is a bundle at its steward.
type job struct {
	*request.Bundle
	size int
	// answer ends the latest delivery, and is nil if that has been done. A blocked client's job
	// outlives its deliveries.
	answer   peer.Answer
	deadline time.Time
	hungUp   <-chan struct{}

	// results has those of the tasks so far, and row is the same for the reply table.
	results, row []byte
	// holds is what a Barrier waits for. It is nil until the barrier is first tried.
	holds []paxos.TxnID
	// queued is set while a blocked client has its place.
	queued bool
}

// writes reports whether the job's results must be logged.
func (j *job) writes() bool {
	for i := range j.Tasks {
		if j.Tasks[i].Writes() {
			return true
		}
	}
	return false
}

func (j *job) reply(a request.Answer) {
	if j.answer != nil {
		j.answer(a.Encode(), nil)
		j.answer = nil
	}
}

// refuse ends a delivery that has had no effect.
func (j *job) refuse(cause error) {
	if j.answer != nil {
		j.answer(nil, cause)
		j.answer = nil
	}
}

// inbox is how other goroutines reach a term.
type inbox struct {
	wake chan struct{}

	mu     sync.Mutex
	closed error
	mail   mail
	bytes  int
}

// mail is what has come since the term last looked.
type mail struct {
	jobs []*job
	// changed has keys that blocked clients wait for, and that the store has changed.
	changed map[record.Position]struct{}
	// reconciled has the large collections whose comparison has ended.
	reconciled []reconciliation
}

func (in *inbox) add(j *job) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case in.closed != nil:
		return in.closed
	case len(in.mail.jobs) >= maxInboxJobs || in.bytes >= maxInboxBytes:
		return errInboxFull
	}
	in.mail.jobs = append(in.mail.jobs, j)
	in.bytes += j.size
	wait.Signal(in.wake)
	return nil
}

func (in *inbox) keyChanged(pos record.Position) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.mail.changed == nil {
		in.mail.changed = map[record.Position]struct{}{}
	}
	in.mail.changed[pos] = struct{}{}
	wait.Signal(in.wake)
}

func (in *inbox) addReconciled(r reconciliation) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.mail.reconciled = append(in.mail.reconciled, r)
	wait.Signal(in.wake)
}

// take returns the mail, with as many jobs as one entry has room for.
func (in *inbox) take() mail {
	in.mu.Lock()
	defer in.mu.Unlock()
	m := in.mail
	in.mail = mail{}
	bytes := 0
	for i, j := range m.jobs {
		if i > 0 && bytes+j.size > entryBytes {
			in.mail.jobs = m.jobs[i:]
			m.jobs = m.jobs[:i:i]
			wait.Signal(in.wake)
			break
		}
		bytes += j.size
	}
	in.bytes -= bytes
	return m
}

// close refuses all later jobs, and returns those that are left.
func (in *inbox) close(cause error) []*job {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = cause
	return in.mail.jobs
}
