package transfer

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"dynonode/internal/resp"
)

const (
	maxBulkBytes = 1 << 30
	maxDepth     = 8
)

var errNotRedis = errors.New("the answer is not in the Redis protocol")

// command is a command line.
type command [][]byte

func words(list ...string) (c command) {
	for _, word := range list {
		c = append(c, []byte(word))
	}
	return c
}

// newCommand puts key after the verb, which may be two words.
func newCommand(verb string, key []byte, args ...string) command {
	return slices.Concat(words(strings.Fields(verb)...), command{key}, words(args...))
}

// reply is a value of RESP2.
type reply struct {
	text  []byte // of a string, a number or an error
	items []reply
	// null and failed mark the absence of a value, and an error.
	null, failed bool
}

func (r reply) int() int64 {
	n, _ := resp.ParseInt(r.text)
	return n
}

func (r reply) at(i int) reply {
	if i >= len(r.items) {
		return reply{null: true}
	}
	return r.items[i]
}

// field looks name up in a flat array of names and values.
func (r reply) field(name string) reply {
	for i := 0; i < len(r.items); i += 2 {
		if string(r.items[i].text) == name {
			return r.at(i + 1)
		}
	}
	return reply{null: true}
}

func (r reply) texts() [][]byte {
	texts := make([][]byte, len(r.items))
	for i, item := range r.items {
		texts[i] = item.text
	}
	return texts
}

func (r reply) err() error {
	if r.failed {
		return refusal(r.text)
	}
	return nil
}

func readReply(in *bufio.Reader, depth int) (reply, error) {
	line, err := in.ReadSlice('\n')
	if err != nil {
		return reply{}, err
	}
	kind, text := line[0], bytes.TrimSuffix(line[1:], []byte("\r\n"))
	if kind == '+' || kind == ':' || kind == '-' {
		return reply{text: bytes.Clone(text), failed: kind == '-'}, nil
	}
	switch n, ok := resp.ParseInt(text); {
	case !ok || n < -1 || kind != '$' && kind != '*':
	case n == -1:
		return reply{null: true}, nil
	case kind == '$' && n <= maxBulkBytes:
		bulk := make([]byte, n+2)
		_, err := io.ReadFull(in, bulk)
		return reply{text: bulk[:n]}, err
	case kind == '*' && depth < maxDepth:
		items := make([]reply, 0, min(n, stepElements))
		for ; n > 0 && err == nil; n-- {
			var item reply
			item, err = readReply(in, depth+1)
			items = append(items, item)
		}
		return reply{items: items}, err
	}
	return reply{}, errNotRedis
}

// refusal is an error reply.
type refusal string

func (r refusal) Error() string { return strconv.Quote(string(r)) }

func (r refusal) code() string {
	code, _, _ := strings.Cut(string(r), " ")
	return code
}

// refused reports whether err is a refusal with one of the codes, or with any if none is given.
func refused(err error, codes ...string) bool {
	var r refusal
	return errors.As(err, &r) && (len(codes) == 0 || slices.Contains(codes, r.code()))
}

// notRun reports whether a command had no effect, and may succeed later.
func notRun(err error) bool {
	return refused(err, "TRYAGAIN", "NOQUORUM", "LOADING", "BUSY", "MASTERDOWN")
}

// inDoubt reports whether a command may have had its effect, or may yet.
func inDoubt(err error) bool { return refused(err, "UNCERTAIN") || errors.As(err, new(lostError)) }
