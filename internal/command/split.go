package command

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
	// List joins the replies, which are arrays of one element.
	List Combine = iota + 1
	// Sum adds the replies up.
	Sum
	// AllOK answers OK.
	AllOK
)

// Part returns the command that a split command sends for each key.
func (s *Spec) Part() *Spec { return byName[s.Split.Part] }

// PartArgs returns the arguments, after the name, of the i'th part of args.
func (s *Spec) PartArgs(args [][]byte, i int) [][]byte {
	return args[s.Keys.First+i*s.Keys.Step:][:s.Keys.Step]
}
