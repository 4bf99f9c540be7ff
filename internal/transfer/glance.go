package transfer

import "strconv"

const (
	// A glance reads strings and collections up to these sizes.
	glanceBytes    = 64 << 10
	glanceElements = 128
	// relativeSlack is how far apart, in milliseconds, two readings of one expiry time
	// may be when they come from PTTL.
	relativeSlack = 1000
)

// candidate is a key that may be small enough for a glance.
type candidate struct {
	key      []byte
	kind     string
	expireAt int64
}

// glance copies the small keys among keys in three round trips. It returns the rest:
// those that are large, that changed meanwhile, or that met any refusal.
func (r *reader) glance(keys [][]byte) (rest [][]byte, _ error) {
	small, rest, err := r.sift(keys)
	if err != nil {
		return nil, err
	}
	// The expiry is read on both sides of the value, so that the two belong together.
	var commands []command
	for _, c := range small {
		commands = append(commands, c.read(), r.askExpiry(c.key))
	}
	var value reply
	err = r.pipeline(commands, func(i int, answer reply) error {
		if i%2 == 0 {
			value = answer
			return nil
		}
		c := small[i/2]
		all, complete := c.step(value)
		at, exists := r.expiry(answer)
		if !complete || answer.failed || !exists || !r.sameExpiry(at, c.expireAt) {
			rest = append(rest, c.key)
			return nil
		}
		return r.to.put(piece{db: r.db, key: c.key, first: true, last: true, expireAt: at, steps: []step{all}})
	})
	return rest, err
}

// sift learns the types, the expiry times and the lengths of strings.
func (r *reader) sift(keys [][]byte) (small []candidate, rest [][]byte, _ error) {
	var commands []command
	for _, key := range keys {
		commands = append(commands, newCommand("TYPE", key), r.askExpiry(key))
	}
	heads, err := r.do(commands)
	if err != nil {
		return nil, nil, err
	}
	var strings []candidate
	commands = nil
	for i, key := range keys {
		c := candidate{key: key, kind: string(heads[2*i].text)}
		c.expireAt, _ = r.expiry(heads[2*i+1])
		switch _, scanned := scanners[c.kind]; {
		case c.kind == "string":
			strings, commands = append(strings, c), append(commands, newCommand("STRLEN", key))
		case c.kind == "list" || scanned:
			small = append(small, c)
		default:
			rest = append(rest, key)
		}
	}
	lengths, err := r.do(commands)
	for i, length := range lengths {
		if length.failed || length.int() > glanceBytes {
			rest = append(rest, strings[i].key)
		} else {
			small = append(small, strings[i])
		}
	}
	return small, rest, err
}

func (r *reader) sameExpiry(a, b int64) bool {
	return a == b || r.relative && max(a-b, b-a) < relativeSlack
}

func (c candidate) read() command {
	switch c.kind {
	case "string":
		return newCommand("GET", c.key)
	case "list":
		return newCommand("LRANGE", c.key, "0", strconv.Itoa(glanceElements))
	}
	return scanners[c.kind].read(c.key, "0", glanceElements)
}

// step turns the reply to read into the step that makes the key, if it has all of it.
func (c candidate) step(value reply) (_ step, complete bool) {
	switch c.kind {
	case "string":
		return step{"SET", [][]byte{value.text}}, !value.failed && !value.null
	case "list":
		return step{"RPUSH", value.texts()}, len(value.items) > 0 && len(value.items) <= glanceElements
	}
	s := scanners[c.kind]
	cursor, elements := s.parse(value)
	return step{s.verb, elements}, cursor == "0" && len(elements) > 0
}
