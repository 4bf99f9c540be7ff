// Package request has what the parts of the coordinator say to each other, and its wire form.
//
//	Request  one client command, with its reply or error
//	Task     some work for a group's steward: a connection's requests, or a step of a transaction
//	Bundle   the tasks that a node sends to a steward at once, under one number
//
// The wire form is used within a node too. A steward may still hold a bundle when its sender has
// given up on it, so it must not share memory with the client's connection.
package request

import (
	"errors"
	"slices"
	"time"

	"dynonode/coordinator/gate"
	"dynonode/internal/access"
	"dynonode/internal/command"
	"dynonode/internal/record"
	"dynonode/internal/script"
	"dynonode/internal/wire"
)

// Request is one read, put or update on its way through the cluster. Once it has been
// served, nothing refers to it, or to its arguments, any more.
type Request struct {
	Spec  *command.Spec
	Args  [][]byte
	DB    uint8
	RESP3 bool
	Level Level
	// Caller may be nil. The requests of one batch have the same.
	Caller *gate.Caller
	// Scripts and User are for a command that runs Lua.
	Scripts *script.Engine
	User    *access.User
	// Woken marks a command that has blocked, and is being tried again.
	Woken bool
	// WokenBy is command.Call's. Only a steward knows it, so it is not sent.
	WokenBy int
	Author  Author

	// Reply is the command's answer in RESP. Its memory is reused.
	Reply []byte
	// Err, if it is not nil, stands in place of the reply.
	Err *Error
	// Sequel is what is left to do if there is no Err.
	command.Sequel
	// Weak is set for a write that was acknowledged with one real copy.
	Weak bool

	// Keys and Kind are set by Prepare.
	Keys []record.Key
	Kind command.Kind
}

// Prepare works out the keys that the request names, and its kind.
func (r *Request) Prepare() {
	r.Keys = r.Spec.AppendKeys(r.Keys[:0], r.DB, r.Args)
	r.Kind = r.Spec.KindOf(r.Args)
	r.Err = nil
	r.Weak = false
}

// Writes reports whether a prepared request is a put or an update.
func (r *Request) Writes() bool { return r.Kind != command.Read }

// Indirect reports whether the request may use keys that it does not name.
func (r *Request) Indirect() bool { return r.Spec.Indirect(r.Args) }

// Run runs the command. call has the time, the stamp and the entries.
func (r *Request) Run(call *command.Call) {
	call.Args = r.Args
	call.DB = r.DB
	call.RESP3 = r.RESP3
	call.User = r.User
	call.Woken = r.Woken
	call.WokenBy = r.WokenBy
	call.Reply = call.Reply[:0]
	call.Events = nil
	call.WroteAfterRead = false
	call.Aborted = false
	call.Postponed = false
	call.Sequel = command.Sequel{}
	r.Spec.Run(call)
}

// RunHere is Run on the client's node. It gives the request its reply.
func (r *Request) RunHere(call *command.Call) {
	call.Reply = r.Reply
	r.Run(call)
	r.Reply = call.Reply
	r.Sequel = call.Sequel
}

// PublishEvents leaves it to the client's node to send the events of a run that no steward commits.
func (r *Request) PublishEvents(events []command.Message) {
	if len(events) > 0 {
		r.Published = slices.Concat(events, r.Published)
	}
}

// AnyWrites reports whether one of requests is a put or an update.
func AnyWrites(requests []*Request) bool {
	for _, r := range requests {
		if r.Writes() {
			return true
		}
	}
	return false
}

// The flags of a request on the wire.
const (
	flagRESP3 = 1 << iota
	flagWoken
	flagUser
	flagAuthor
)

// AppendRequests appends the commands of requests: for each its database, flags, arguments, its
// user if it may run Lua, and its author if it has one.
func AppendRequests(b []byte, requests []*Request) []byte {
	words := 0
	for _, r := range requests {
		words += len(r.Args)
	}
	b = wire.AppendCount(wire.AppendCount(b, len(requests)), words)
	for _, r := range requests {
		var flags byte
		if r.RESP3 {
			flags |= flagRESP3
		}
		if r.Woken {
			flags |= flagWoken
		}
		if r.User != nil && r.User.Role != access.Admin && r.Indirect() {
			flags |= flagUser
		}
		if r.Author != 0 {
			flags |= flagAuthor
		}
		b = appendArgs(append(b, r.DB, flags), r.Args)
		if flags&flagUser != 0 {
			b = r.User.Append(b)
		}
		if flags&flagAuthor != 0 {
			b = wire.AppendUint64(b, uint64(r.Author))
		}
	}
	return b
}

// SizeOf returns about the length of what AppendRequests appends.
func SizeOf(requests []*Request) (size int) {
	for _, r := range requests {
		size += 4
		for _, arg := range r.Args {
			size += 2 + len(arg)
		}
	}
	return size
}

var errUnknownCommand = errors.New("this node cannot run the command: it may need upgrading")

// Command is a prepared request as the node that runs it has it. It aliases the message.
type Command struct {
	Spec   *command.Spec
	Args   [][]byte
	Keys   []record.Key
	User   *access.User
	Kind   command.Kind
	DB     uint8
	flags  byte
	author Author
}

// Request returns the command as a request that has no reply yet.
func (c *Command) Request() Request {
	return Request{
		Spec: c.Spec, Args: c.Args, Keys: c.Keys, User: c.User, Kind: c.Kind, DB: c.DB,
		RESP3: c.flags&flagRESP3 != 0, Woken: c.flags&flagWoken != 0, Author: c.author,
	}
}

// ReadCommands reads what AppendRequests wrote.
func ReadCommands(in *wire.Reader) []Command {
	const trusted = 1 << 12 // commands, or words, that are allocated on the word of a count alone
	count := in.Count()
	commands := make([]Command, 0, min(count, trusted))
	words := make([][]byte, 0, min(in.Count(), trusted))
	keys := make([]record.Key, 0, cap(commands))
	for i := range count {
		commands = append(commands, Command{})
		c := &commands[i]
		c.DB = record.ReadDB(in)
		c.flags = in.Byte()
		firstWord := len(words)
		for n := in.Count(); n > 0 && in.Err() == nil; n-- {
			words = append(words, in.Bytes())
		}
		c.Args = words[firstWord:len(words):len(words)]
		if c.flags&flagUser != 0 {
			c.User = access.ReadUser(in)
		}
		if c.flags&flagAuthor != 0 {
			c.author = Author(in.Uint64())
		}
		if len(c.Args) > 0 {
			c.Spec = command.LookupForwarded(c.Args[0])
		}
		if in.Err() != nil || c.Spec == nil || !c.Spec.Runnable(c.Args) {
			in.Fail(errUnknownCommand)
			return nil
		}
		firstKey := len(keys)
		keys = c.Spec.AppendKeys(keys, c.DB, c.Args)
		c.Keys = keys[firstKey:len(keys):len(keys)]
		c.Kind = c.Spec.KindOf(c.Args)
	}
	return commands
}

func appendArgs(b []byte, args [][]byte) []byte {
	b = wire.AppendCount(b, len(args))
	for _, arg := range args {
		b = wire.AppendBytes(b, arg)
	}
	return b
}

// An outcome is one of:
//
//	1  reply
//	2  reply, hits, misses, expired keys, the command line and timeout to block with, messages to publish
//	3  an error's code and reason
//	4  reply, hits, misses, expired keys
const (
	outcomeReply byte = iota + 1
	outcomeSequel
	outcomeError
	outcomeLookups
)

// AppendReply appends the outcome of a command that has run.
func AppendReply(b, reply []byte, sequel *command.Sequel) []byte {
	kind := outcomeReply
	if len(sequel.Retry) > 0 || len(sequel.Published) > 0 {
		kind = outcomeSequel
	} else if sequel.Lookups != (command.Lookups{}) {
		kind = outcomeLookups
	}
	b = wire.AppendBytes(append(b, kind), reply)
	if kind == outcomeReply {
		return b
	}
	b = wire.AppendUvarint(b, uint64(sequel.Lookups.Hits))
	b = wire.AppendUvarint(b, uint64(sequel.Lookups.Misses))
	b = wire.AppendUvarint(b, uint64(sequel.Lookups.Expired))
	if kind == outcomeLookups {
		return b
	}
	b = wire.AppendUvarint(appendArgs(b, sequel.Retry), uint64(sequel.Timeout))
	return wire.AppendList(b, sequel.Published, command.Message.Append)
}

// AppendError appends the outcome of a command that was not run.
func AppendError(b []byte, err *Error) []byte {
	return wire.AppendString(append(b, outcomeError, byte(err.Code)), err.Reason)
}

var errOutcome = errors.New("the answer does not fit the question")

// ReadOutcome gives r its outcome. The sequel aliases the input.
func (r *Request) ReadOutcome(in *wire.Reader) {
	r.Sequel = command.Sequel{}
	r.Err = nil
	switch kind := in.Byte(); kind {
	case outcomeReply, outcomeLookups, outcomeSequel:
		r.Reply = wire.Append(r.Reply[:0], in.Bytes())
		if kind != outcomeReply {
			r.Lookups = command.Lookups{Hits: uint32(in.Uvarint()), Misses: uint32(in.Uvarint()), Expired: uint32(in.Uvarint())}
		}
		if kind == outcomeSequel {
			r.Retry = wire.ReadList(in, (*wire.Reader).Bytes)
			r.Timeout = time.Duration(in.Uvarint())
			r.Published = wire.ReadList(in, command.ReadMessage)
		}
	case outcomeError:
		r.Err = &Error{min(max(Code(in.Byte()), NoQuorum), OutOfRoom), in.Text()}
	default:
		in.Fail(errOutcome)
	}
}

// ReadOutcomes gives the first of requests the outcomes in a run of them, and returns the others.
func ReadOutcomes(outcomes []byte, requests []*Request) (rest []*Request) {
	in := wire.NewReader(outcomes)
	for in.More() && len(requests) > 0 {
		requests[0].ReadOutcome(in)
		if in.Err() != nil {
			Fail(requests, InDoubt(in.Err()))
			return nil
		}
		requests = requests[1:]
	}
	return requests
}
