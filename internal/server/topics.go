package server

import (
	"fmt"
	"maps"
	"slices"

	"dynonode/coordinator"
	"dynonode/internal/peer"
	"dynonode/internal/resp"
	"dynonode/internal/wire"
)

// topicQuery is PUBSUB's question to a node: about the named topics or, if it names
// none, about those that match the pattern.
type topicQuery struct {
	kind    topicKind
	pattern []byte
	names   [][]byte
}

func (q topicQuery) append(b []byte) []byte {
	b = wire.AppendBytes(append(b, byte(q.kind)), q.pattern)
	return wire.AppendList(b, q.names, func(name, b []byte) []byte { return wire.AppendBytes(b, name) })
}

func (s *Server) answerTopics(payload []byte) (answer []byte, err error) {
	in := wire.NewReader(payload)
	q := topicQuery{topicKind(in.Byte()), in.Bytes(), wire.ReadList(in, (*wire.Reader).Bytes)}
	if q.kind >= topicKinds {
		in.Fail(fmt.Errorf("unknown kind of subscription %d", q.kind))
	}
	if err := in.Close(); err != nil {
		return nil, err
	}
	for name, count := range s.broker.count(q) {
		answer = wire.AppendUvarint(wire.AppendString(answer, name), uint64(count))
	}
	return answer, nil
}

// countSubscribers adds up the nodes that answer. Messages do not reach the others either.
func (s *Server) countSubscribers(q topicQuery) map[string]int64 {
	counts := s.broker.count(q)
	for _, payload := range s.cluster.AskPeers(peer.OpSubscribers, q.append(nil), coordinator.AllDCs).Payloads {
		for in := wire.NewReader(payload); in.More(); {
			if name, count := in.Text(), in.Uvarint(); in.Err() == nil {
				counts[name] += int64(count)
			}
		}
	}
	return counts
}

func listTopics(kind topicKind) func(*conn, [][]byte) {
	return func(c *conn, args [][]byte) {
		q := topicQuery{kind: kind, pattern: []byte("*")}
		switch {
		case len(args) > 3:
			c.fail("ERR unknown subcommand or wrong number of arguments for '" + resp.Excerpt(args[1], quoted) + "'. Try PUBSUB HELP.")
			return
		case len(args) == 3:
			q.pattern = args[2]
		}
		c.replyStrings(slices.Sorted(maps.Keys(c.server.countSubscribers(q)))...)
	}
}

func countListeners(kind topicKind) func(*conn, [][]byte) {
	return func(c *conn, args [][]byte) {
		names := args[2:]
		if c.replyArray(2 * len(names)); len(names) == 0 {
			return
		}
		counts := c.server.countSubscribers(topicQuery{kind: kind, names: names})
		for _, name := range names {
			c.replyIntField(string(name), counts[string(name)])
		}
	}
}

func (c *conn) countPatterns([][]byte) {
	c.replyInt(int64(len(c.server.countSubscribers(topicQuery{kind: patterns, pattern: []byte("*")}))))
}
