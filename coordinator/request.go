package coordinator

import (
	"slices"

	"dynonode/internal/access"
	"dynonode/internal/command"
	"dynonode/internal/record"
	"dynonode/internal/script"
	"dynonode/ring"
)

// Request is one read, put or update on its way through the cluster. Once Do
// has returned, nothing refers to it, or to its arguments, any more.
type Request struct {
	Spec  *command.Spec
	Args  [][]byte
	DB    uint8
	RESP3 bool
	Level Level
	// Caller may be nil. The requests of one Do have the same.
	Caller *Caller
	// Scripts and User are for a command that runs Lua, which is never forwarded.
	Scripts *script.Engine
	User    *access.User

	// Reply is the command's answer in RESP. Its memory is reused.
	Reply []byte
	// Err, if it is not nil, stands in place of the reply.
	Err *Error
	// Sequel is what is left to do if there is no Err.
	command.Sequel

	woken   bool // it has blocked, and is being tried again
	keys    []record.Key
	path    path
	target  ring.NodeID   // where it was last sent to be run
	refused []ring.NodeID // the replicas that have declined to run it
}

// path is how a request is served.
type path uint8

const (
	pathRead    path = iota + 1 // by any replica, against a quorum's digests
	pathPut                     // by the node that has it, with no leader
	pathSteward                 // by the slot's steward
	pathLease                   // by the node that has it, under leases from several stewards
)

// prepare works out the request's keys and path.
func (r *Request) prepare() {
	r.keys, r.refused, r.Err = r.Spec.AppendKeys(r.keys[:0], r.DB, r.Args), r.refused[:0], nil
	switch kind := r.Spec.KindOf(r.Args); {
	case r.Spec.Indirect(r.Args) || slices.ContainsFunc(r.keys, func(k record.Key) bool { return k.Slot() != r.keys[0].Slot() }):
		r.path = pathLease
	case r.Level.safe() || kind == command.Update:
		r.path = pathSteward
	case kind == command.Put:
		r.path = pathPut
	default:
		r.path = pathRead
	}
}

func (r *Request) slot() ring.Slot { return r.keys[0].Slot() }

func (r *Request) writes() bool { return r.Spec.KindOf(r.Args) != command.Read }

func (r *Request) size() (bytes int) {
	for _, arg := range r.Args {
		bytes += len(arg)
	}
	return bytes
}

// run runs the command. call has the time, stamp and entries.
func (r *Request) run(call *command.Call) {
	call.Args, call.DB, call.RESP3, call.Reply = r.Args, r.DB, r.RESP3, r.Reply[:0]
	call.Scripts, call.User, call.Woken, call.Aborted, call.Sequel = r.Scripts, r.User, r.woken, false, command.Sequel{}
	r.Spec.Run(call)
	r.Reply, r.Sequel = call.Reply, call.Sequel
}

// failAll gives err to the requests that have no error yet.
func failAll(requests []*Request, err *Error) { failure{err: err}.strike(requests) }
