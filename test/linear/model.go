package linear

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// checkTimeout is generous for histories that keep to a few hundred commands and
// about ten uncertain ones a key. The search is exponential in the latter.
const checkTimeout = time.Minute

// Check returns an error, with the history, unless the commands on one key are
// linearizable. It knows GET, SET, SET NX, GETSET, GETDEL, DEL, APPEND, INCR and INCRBY.
func Check(ops []*Op) error {
	var operations []porcupine.Operation
	for _, op := range ops {
		operation := porcupine.Operation{ClientId: op.Client, Input: op, Call: op.Call, Return: op.Return}
		if op.Uncertain() {
			operation.Return = math.MaxInt64 // going last is the same as never happening
		}
		if op.Answered() || op.Uncertain() && op.Args[0] != "GET" {
			operations = append(operations, operation)
		}
	}
	if result := porcupine.CheckOperationsTimeout(model, operations, checkTimeout); result == porcupine.Illegal {
		return fmt.Errorf("%s is not linearizable:\n%s", ops[0].Key(), Format(ops))
	} else if result != porcupine.Ok {
		return fmt.Errorf("the check of %s did not finish:\n%s", ops[0].Key(), Format(ops))
	}
	return nil
}

var model = porcupine.Model{
	Init: func() any { return Nil },
	Step: func(state, input, _ any) (bool, any) {
		op := input.(*Op)
		reply, next := apply(state.(string), op.Args)
		return op.Uncertain() || op.Reply == reply, next
	},
}

// apply is Redis, for one key whose value is Nil when it is absent.
func apply(value string, args []string) (reply, next string) {
	switch name := args[0]; {
	case name == "GET":
		return value, value
	case name == "SET" && len(args) == 4 && args[3] == "NX" && value != Nil:
		return Nil, value
	case name == "SET":
		return "OK", args[2]
	case name == "GETSET":
		return value, args[2]
	case name == "GETDEL":
		return value, Nil
	case name == "DEL" && value == Nil:
		return "0", Nil
	case name == "DEL":
		return "1", Nil
	case name == "APPEND":
		next = strings.TrimPrefix(value, Nil) + args[2]
		return strconv.Itoa(len(next)), next
	case name == "INCR":
		return increment(value, "1")
	case name == "INCRBY":
		return increment(value, args[2])
	}
	panic("the model does not know " + args[0])
}

func increment(value, by string) (reply, next string) {
	n, err := strconv.ParseInt(strings.Replace(value, Nil, "0", 1), 10, 64)
	if err != nil {
		return "-ERR value is not an integer or out of range", value
	}
	step, _ := strconv.ParseInt(by, 10, 64)
	next = strconv.FormatInt(n+step, 10)
	return next, next
}
