package command

import (
	"dynonode/internal/record"
	"dynonode/internal/resp"
)

// This file reads the arguments that count something.

const (
	errCountNegative = "ERR value is out of range, must be positive"
	errNoKeysCounted = "ERR numkeys should be greater than 0"
)

// countFrom parses an integer no lower than least, or answers with problem.
func (c *Call) countFrom(least int64, arg []byte, problem string) (int64, bool) {
	n, ok := resp.ParseInt(arg)
	if ok = ok && n >= least; !ok {
		c.fail(problem)
	}
	return n, ok
}

// failArityOf is for a number of arguments that Spec.Arity cannot rule out.
func (c *Call) failArityOf(command string) {
	c.fail("ERR wrong number of arguments for '" + command + "' command")
}

// keysAfterCount finds the keys of "name numkeys key [key ...] ...".
func keysAfterCount(dst []record.Key, db uint8, args [][]byte) []record.Key {
	if n, ok := resp.ParseInt(args[1]); ok && n > 0 && n <= int64(len(args)-2) {
		for _, name := range args[2 : 2+n] {
			dst = append(dst, record.NewKey(db, name))
		}
	}
	return dst
}

// keysAfterWordAndCount finds those of "name word numkeys key [key ...] ...", where the
// word is a script or a timeout.
func keysAfterWordAndCount(dst []record.Key, db uint8, args [][]byte) []record.Key {
	return keysAfterCount(dst, db, args[1:])
}

// keysAroundCount finds those of "name destination numkeys key [key ...] ...".
func keysAroundCount(dst []record.Key, db uint8, args [][]byte) []record.Key {
	keys := keysAfterWordAndCount(append(dst, record.NewKey(db, args[1])), db, args)
	if len(keys) == len(dst)+1 { // the count is bad
		return dst
	}
	return keys
}
