package request

import (
	"dynonode/internal/command"
	"dynonode/internal/headroom"
)

// Code is the first word of an error reply. It tells a client what it may do next.
type Code uint8

const (
	// NoQuorum means that too few replicas answered. Nothing was stored.
	NoQuorum Code = iota + 1
	// TryAgain means that the node is busy or not ready. Nothing was stored.
	TryAgain
	// Uncertain means that the write may take effect, now or later.
	Uncertain
	// Invalid means that the request cannot be served as it stands. Nothing was stored.
	Invalid
	// OutOfRoom means that the data has reached its quota, or the node is short of memory. Nothing was stored.
	OutOfRoom
)

var codeNames = [...]string{NoQuorum: "NOQUORUM", TryAgain: "TRYAGAIN", Uncertain: "UNCERTAIN", OutOfRoom: "OOM", Invalid: "ERR"}

func (c Code) String() string { return codeNames[c] }

// Error is a request's failure. Its text is the error reply.
type Error struct {
	Code   Code
	Reason string
}

func (e *Error) Error() string { return e.Code.String() + " " + e.Reason }

// The errors that several parts give.
var (
	ErrNotReady  = &Error{TryAgain, "this node has not joined the cluster yet"}
	ErrStopping  = &Error{TryAgain, "this node is stopping"}
	ErrBusy      = &Error{TryAgain, "the request has waited too long for its turn, or too many are waiting"}
	ErrDCLeaves  = &Error{TryAgain, "this data centre is leaving the cluster, and takes no writes: use a node of another"}
	ErrNoReplica = &Error{NoQuorum, "no replica of the key can be reached"}
	ErrFull      = &Error{OutOfRoom, command.OutOfRoom}
	ErrNoMemory  = &Error{OutOfRoom, headroom.Shortage}
)

// Refused returns the error of a request that the replicas did not run.
func Refused(cause error) *Error { return &Error{NoQuorum, cause.Error()} }

// InDoubt returns the error of a write that was sent, and got no answer.
func InDoubt(cause error) *Error {
	return &Error{Uncertain, "the write may or may not take effect: " + cause.Error()}
}

// Fail gives err to requests. A read is never Uncertain: it has nothing to store.
func Fail(requests []*Request, err *Error) {
	for _, r := range requests {
		r.Err = err
		if err.Code == Uncertain && !r.Writes() {
			r.Err = &Error{NoQuorum, "too few replicas answered in time"}
		}
	}
}
