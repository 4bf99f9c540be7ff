package server

import (
	"bytes"
	"slices"

	"dynonode/coordinator"
	"dynonode/internal/command"
	"dynonode/internal/headroom"
	"dynonode/internal/resp"
)

// wordOverhead is about what a kept argument costs beside its bytes.
const wordOverhead = 32

const overTransactionLimit = "ERR the transaction is over the input limit"

// transaction is a connection's watches, and what it has sent since MULTI. It does no I/O.
type transaction struct {
	maxBytes int

	open bool
	// aborted is set once a command after MULTI has been refused. EXEC then fails.
	aborted bool
	// watchFailed makes EXEC answer as if a watched key had changed. A client may have sent
	// EXEC without waiting for the error of its WATCH.
	watchFailed bool
	watches     command.Steps
	queued      []queued
	bytes       int
	// hasKeyspace is set once a command about a whole database has been queued.
	hasKeyspace bool
}

type queued struct {
	spec *command.Spec
	args [][]byte
	// sent is args as the client sent them, before a function's name is replaced by its binding.
	sent [][]byte
}

// isStep reports whether the cluster runs the command as a part of the transaction. The
// server runs the others afterwards. Protocol 1 has no steps about a whole database.
func (q queued) isStep(upgraded bool) bool {
	return q.spec.Runnable(q.args) || upgraded && q.spec.OnDatabase()
}

// runsInMulti reports whether a command runs at once after MULTI, and is not queued.
func runsInMulti(spec *command.Spec) bool {
	switch spec.Name {
	case "multi", "exec", "discard", "watch", "reset", "quit":
		return true
	}
	return false
}

func (t *transaction) reset() { *t = transaction{maxBytes: t.maxBytes} }

// abort notes a refused command. Outside MULTI that has no effect.
func (t *transaction) abort() { t.aborted = t.open }

// refuse notes a command that the user may not run.
func (t *transaction) refuse(spec *command.Spec) {
	t.abort()
	if spec.Name == "watch" {
		t.watchFailed = true
	}
}

// keep copies args out of the input, unless that makes the transaction too large.
func (t *transaction) keep(args [][]byte) (kept [][]byte, ok bool) {
	for _, arg := range args {
		t.bytes += len(arg) + wordOverhead
	}
	if t.bytes > t.maxBytes {
		return nil, false
	}
	for _, arg := range args {
		kept = append(kept, bytes.Clone(arg))
	}
	return kept, true
}

// add queues a command, unless that makes the transaction too large.
func (t *transaction) add(spec *command.Spec, args [][]byte) (ok bool) {
	kept, ok := t.keep(args)
	if !ok {
		return false
	}
	t.queued = append(t.queued, queued{spec, kept, kept})
	if spec.Kind == command.Keyspace {
		t.hasKeyspace = true
	}
	return true
}

// steps returns the watches and the commands that the cluster runs. They start in
// database db, and follow each SELECT among the queued commands.
func (t *transaction) steps(db uint8, resp3, upgraded bool) command.Steps {
	steps := t.watches
	for _, q := range t.queued {
		if q.isStep(upgraded) {
			steps = steps.Add(db, resp3, q.args)
		} else if q.spec.Name == "select" {
			if chosen, problem := command.ParseDB(q.args[1]); problem == "" {
				db = chosen
			}
		}
	}
	return steps
}

// transactionCommands serves MULTI, EXEC and their kin.
type transactionCommands struct {
	transaction *transaction
	session     *session
	out         *replies
	pipeline    *pipeline
	executor    *executor
	cluster     Cluster
}

func (c transactionCommands) multi([][]byte) {
	if c.transaction.open {
		c.out.fail("ERR MULTI calls can not be nested")
		return
	}
	c.transaction.open = true
	c.out.ok()
}

// queue serves a command between MULTI and EXEC.
func (c transactionCommands) queue(spec *command.Spec, args [][]byte) {
	switch {
	case spec.Has(command.NoMulti):
		c.out.fail("ERR Command not allowed inside a transaction")
	case spec.HasKeys() && c.transaction.hasKeyspace && !c.cluster.Upgraded():
		// The server would run the earlier command after this one.
		c.out.failAs(unsupported, "ERR in a transaction, a command with keys cannot follow one about the whole database")
	case c.transaction.bytes >= headroom.Notable && headroom.Short():
		c.out.failAs(overLimit, "OOM "+headroom.Shortage)
	case !c.transaction.add(spec, args):
		c.out.failAs(overLimit, overTransactionLimit)
	default:
		c.out.status("QUEUED")
		return
	}
	c.transaction.abort()
}

func (c transactionCommands) discard([][]byte) {
	if !c.transaction.open {
		c.out.fail("ERR DISCARD without MULTI")
		return
	}
	c.transaction.reset()
	c.out.ok()
}

func (c transactionCommands) watch(args [][]byte) {
	if c.transaction.open {
		c.out.fail("ERR WATCH inside MULTI is not allowed")
		return
	}
	keys, ok := c.transaction.keep(args[1:])
	if !ok {
		c.out.failAs(overLimit, overTransactionLimit)
	}
	if ok && c.pipeline.settle() && c.readVersions(keys) {
		c.out.ok()
		return
	}
	c.transaction.watchFailed = true
}

// readVersions adds a watch for each key. It answers only if it fails.
func (c transactionCommands) readVersions(keys [][]byte) (ok bool) {
	db := c.session.db
	for chunk := range slices.Chunk(keys, maxRequests) {
		reads := make([]*coordinator.Request, len(chunk))
		for i, key := range chunk {
			reads[i] = &coordinator.Request{
				Spec: command.Version, Args: [][]byte{[]byte(command.Version.Name), key},
				Kind: command.Read, DB: db, Level: c.session.keyLevel(key, true),
			}
		}
		c.executor.run(reads)
		for i, read := range reads {
			if read.Err != nil {
				c.out.failWith(read.Err)
				return false
			}
			c.transaction.watches = c.transaction.watches.Watch(db, chunk[i], resp.BulkOf(read.Reply))
		}
	}
	return true
}

func (c transactionCommands) unwatch([][]byte) {
	c.transaction.reset()
	c.out.ok()
}

// exec serves EXEC. It has handle run the queued commands that are not steps.
func (c transactionCommands) exec(handle func(*command.Spec, [][]byte)) {
	t := *c.transaction
	if !t.open {
		c.out.fail("ERR EXEC without MULTI")
		return
	}
	c.transaction.reset()
	switch {
	case t.aborted:
		c.out.fail("EXECABORT Transaction discarded because of previous errors.")
	case t.watchFailed:
		c.out.nullArray()
	case c.pipeline.settle():
		c.commit(&t, handle)
	}
}

// commit sends the steps to the cluster as one command.
func (c transactionCommands) commit(t *transaction, handle func(*command.Spec, [][]byte)) {
	upgraded := c.cluster.Upgraded()
	for i, q := range t.queued {
		if !q.isStep(upgraded) {
			continue
		}
		if q.spec.Has(command.ByBinding) {
			t.queued[i].sent = slices.Clone(q.args)
		}
		if err := c.executor.scripts.prepare(q.spec, q.args, c.session); err != nil {
			c.out.failWith(err)
			return
		}
	}
	start := c.executor.now()
	r := c.executor.runAlone(command.Transaction, t.steps(c.session.db, c.session.resp3, upgraded).Line())
	if r.Err != nil {
		c.pipeline.answer(r)
		return
	}
	stepReplies, ran := command.StepReplies(r.Reply)
	if !ran {
		c.pipeline.answer(r)
		return
	}
	took := max(c.executor.now().Sub(start), 0)
	c.out.array(len(t.queued))
	for _, q := range t.queued {
		switch {
		case q.isStep(upgraded):
			c.executor.showMonitors(q.spec, q.sent)
			c.executor.metrics.byCommand.observeOne(q.spec, took, resp.IsError(stepReplies[0]))
			if resp.IsError(stepReplies[0]) {
				c.out.codes.count(stepReplies[0])
			}
			c.out.encoded(stepReplies[0])
			stepReplies = stepReplies[1:]
		case q.spec.HasKeys():
			c.out.wrongArity(q.spec.Name)
		default:
			handle(q.spec, q.args)
		}
		c.out.sendIfFull()
	}
}
