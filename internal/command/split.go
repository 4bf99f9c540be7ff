package command

import "dynonode/internal/record"

// Split says how a command with several keys is served: as one request, its
// part, for each key. The keys may then lie on any nodes.
type Split struct {
	// Part names the command that is sent for each key.
	Part    string
	Combine Combine
}

// Combine says how the replies to the parts become one.
type Combine uint8

const (
	// List puts the replies in an array.
	List Combine = iota + 1
	// Sum adds the replies up.
	Sum
	// AllOK answers OK.
	AllOK
	// Compute takes the replies as the keys' values for RunOnValues.
	Compute
)

// Part returns the command that a split command sends for each key.
func (s *Spec) Part() *Spec { return byName[s.Split.Part] }

// PartArgs returns the arguments, after the name, of the i'th part of args.
func (s *Spec) PartArgs(args [][]byte, i int) [][]byte {
	return args[s.Keys.First+i*s.Keys.Step:][:s.Keys.Step]
}

// RunOnValues appends the reply of a read whose keys hold the given strings.
func (s *Spec) RunOnValues(reply []byte, args, values [][]byte, resp3 bool) []byte {
	c := Call{Args: args, RESP3: resp3, Reply: reply}
	for _, value := range values {
		head := record.Head{Stamp: record.Stamp{Time: 1}, Value: value}
		c.Entries = append(c.Entries, &Entry{Record: record.Record{Head: head}})
	}
	s.Run(&c)
	return c.Reply
}
