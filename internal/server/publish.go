package server

import (
	"math/rand/v2"

	"dynonode/coordinator"
	"dynonode/internal/command"
	"dynonode/internal/peer"
	"dynonode/internal/resp"
	"dynonode/internal/wire"
)

// serial numbers the bundles of one connection.
type serial struct{ publisher, number uint64 }

// bundle is messages that one connection sends to every node at once.
type bundle struct {
	serial
	messages []command.Message
}

func (b bundle) append(dst []byte) []byte {
	dst = wire.AppendUvarint(wire.AppendUint64(dst, b.publisher), b.number)
	return wire.AppendList(dst, b.messages, func(m command.Message, dst []byte) []byte {
		return wire.AppendBool(wire.AppendBytes(wire.AppendBytes(dst, m.Channel), m.Payload), m.Shard)
	})
}

func readBundle(in *wire.Reader) bundle {
	return bundle{serial{in.Uint64(), in.Uvarint()}, wire.ReadList(in, func(in *wire.Reader) command.Message {
		return command.Message{Channel: in.Bytes(), Payload: in.Bytes(), Shard: in.Bool()}
	})}
}

// posts are the messages of a batch. They come before all of its requests.
type posts struct {
	messages []command.Message
	// after is how much of the batch's text goes out before each reply.
	after []int
	bytes int
}

func publishTo(kind topicKind) func(*conn, [][]byte) {
	return func(c *conn, args [][]byte) {
		// A subscriber may look for what the connection wrote before it published.
		p := &c.batch.posts
		if (len(c.batch.requests) > 0 || len(p.messages) == maxRequests || p.bytes >= flushBytes) && !c.settle() {
			return
		}
		p.messages = append(p.messages, command.Message{Channel: args[1], Payload: args[2], Shard: kind == shardChannels})
		p.after, p.bytes = append(p.after, len(c.batch.text)), p.bytes+len(args[1])+len(args[2])
	}
}

// sendPosts sends and answers the batch's messages. It returns how much text has gone out.
func (c *conn) sendPosts() (sent int) {
	b := &c.batch
	for i, receivers := range c.broadcast(b.posts.messages) {
		c.emit(b.text[sent:b.posts.after[i]])
		c.out.buf, sent = resp.AppendInt(c.out.buf, receivers), b.posts.after[i]
	}
	return sent
}

// broadcast returns the number of receivers of each message in the local data centre.
func (c *conn) broadcast(messages []command.Message) []int64 {
	if len(messages) == 0 {
		return nil
	}
	if c.serial.number++; c.serial.number == 1 {
		c.serial.publisher = rand.Uint64()
	}
	out := bundle{c.serial, messages}
	receivers := c.server.broker.deliver(out)
	answers := c.server.cluster.AskPeers(peer.OpPublish, out.append(nil), coordinator.LocalDC)
	for _, payload := range answers.Payloads {
		in := wire.NewReader(payload)
		for i := range receivers {
			receivers[i] += int64(in.Uvarint())
		}
	}
	c.server.metrics.published.Add(float64(len(messages)))
	c.server.metrics.unconfirmed.Add(float64(answers.Missed * len(messages)))
	return receivers
}

func (s *Server) answerPublish(payload []byte) (answer []byte, err error) {
	in := wire.NewReader(payload)
	b := readBundle(in)
	if err := in.Close(); err != nil {
		return nil, err
	}
	for _, receivers := range s.broker.deliver(b) {
		answer = wire.AppendUvarint(answer, uint64(receivers))
	}
	return answer, nil
}
