package coordinator

import "dynonode/ring"

// Code is the first word of an error reply. It tells a client what it may do next.
type Code uint8

const (
	// NoQuorum means that too few replicas answered. Nothing was stored.
	NoQuorum Code = iota + 1
	// TryAgain means that the node is busy or not ready. Nothing was stored.
	TryAgain
	// Uncertain means that the write may take effect, now or later.
	Uncertain
	// Invalid means that the request cannot be served as it stands. Nothing was
	// stored.
	Invalid
)

var codeNames = [...]string{NoQuorum: "NOQUORUM", TryAgain: "TRYAGAIN", Uncertain: "UNCERTAIN", Invalid: "ERR"}

func (c Code) String() string { return codeNames[c] }

// Error is a request's failure. Its text is the error reply.
type Error struct {
	Code   Code
	Reason string

	retry retry
}

// retry is what the coordinator may do about a request that was not run.
type retry uint8

const (
	never     retry = iota
	elsewhere       // ask the next replica
	later           // route it afresh after a pause
)

var (
	errNotReady  = &Error{TryAgain, "this node has not joined the cluster yet", elsewhere}
	errStopping  = &Error{TryAgain, "this node is stopping", elsewhere}
	errBusy      = &Error{TryAgain, "the request has waited too long for its turn, or too many are waiting", never}
	errNotOwner  = &Error{TryAgain, "the slot is moving between nodes", later}
	errContended = &Error{TryAgain, "the slot is changing stewards", later}
	errNoReplica = &Error{NoQuorum, "no replica of the key can be reached", never}
	// errApart sends a request from the lane that all groups share to that of its own.
	errApart = &Error{NoQuorum, "too few replicas answered", never}
)

// declined is the error of a replica that did not run a request which another may.
func declined(cause error) *Error { return &Error{TryAgain, cause.Error(), elsewhere} }

func (e *Error) Error() string { return e.Code.String() + " " + e.Reason }

// uncertain is the error of a write that was sent to be stored.
func uncertain(cause error) *Error {
	return &Error{Code: Uncertain, Reason: "the write may or may not take effect: " + cause.Error()}
}

// failure is an error, if there is one, and the slots that it is for. Nil slots are all.
type failure struct {
	err   *Error
	slots *ring.SlotSet
}

// strike gives the error to those of requests that it is for, unless they have one.
func (f failure) strike(requests []*Request) {
	for i := 0; f.err != nil && i < len(requests); i++ {
		if r := requests[i]; r.Err == nil && (f.slots == nil || f.slots.Has(r.slot())) {
			r.Err = f.err
		}
	}
}
