package command

import (
	"bytes"
	"encoding/binary"
	"slices"

	"dynonode/internal/record"
)

// A list element's name is its position, and the list is its elements in the byte order
// of their names. A position is one or more steps, each made by one command:
//
//	right: 1, then the stamp (16 bytes) and the item's number in the command (4 bytes)
//	left:  0, then the same with every bit flipped
//
// A command's stamp is above all that the key has seen, so its left step sorts before
// every earlier step, and its right step after. A push is therefore one step, and need
// not even read the list. No position is made twice, and pushes made apart merge in the
// order of their stamps.
const (
	listStepBytes = 21
	// listMaxPosition stays well below the length at which a collection cuts a name
	// short, and so loses its order.
	listMaxPosition = 4 << 10
)

// listEnd is an end of a list, and so a direction.
type listEnd bool

const (
	listLeft  listEnd = false
	listRight listEnd = true
)

// listStep returns the step of a command's n'th item towards end.
func listStep(end listEnd, stamp record.Stamp, n int) []byte {
	step := stamp.Append(append(make([]byte, 0, listStepBytes), 1))
	step = binary.BigEndian.AppendUint32(step, uint32(n))
	if end == listLeft {
		for i := range step {
			step[i] = ^step[i]
		}
		step[0] = 0
	}
	return step
}

// listBetween returns a new position between two older ones, low and high. It is at
// most a step longer than low, and a run of insertions on one side of the same item
// does not make it longer still.
func listBetween(low, high []byte, stamp record.Stamp) []byte {
	if bytes.HasPrefix(high, low) {
		return slices.Concat(low, listStep(listLeft, stamp, 0))
	}
	// Whatever begins with the steps of low up to the first that differs is below high.
	keep := listStepBytes
	for keep < len(low) && bytes.HasPrefix(high, low[:keep]) {
		keep += listStepBytes
	}
	return slices.Concat(low[:min(keep, len(low))], listStep(listRight, stamp, 0))
}
