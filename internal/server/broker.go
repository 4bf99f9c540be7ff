package server

import (
	"sync"

	"dynonode/internal/command"
	"dynonode/internal/glob"
	"dynonode/internal/resp"
)

// topicKind is what a subscription names. Each kind has names of its own.
type topicKind uint8

const (
	channels topicKind = iota
	patterns
	shardChannels
	topicKinds
)

// topicPrefixes start the names of each kind's commands and replies.
var topicPrefixes = [topicKinds]string{patterns: "p", shardChannels: "s"}

// broker knows this node's subscribers, and queues messages for them. It never waits.
type broker struct {
	mu     sync.Mutex
	topics [topicKinds]map[string]audience
	// latest has the last bundle of recent publishers, by a hash. When a link between
	// nodes is dialled afresh, what is left in the old connection can arrive late.
	latest [4096]serial
}

type audience map[*subscriber]struct{}

func (b *broker) join(kind topicKind, name string, s *subscriber) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.topics[kind] == nil {
		b.topics[kind] = map[string]audience{}
	}
	if b.topics[kind][name] == nil {
		b.topics[kind][name] = audience{}
	}
	b.topics[kind][name][s] = struct{}{}
}

// leave returns once no more of the topic's messages can be queued for s.
func (b *broker) leave(kind topicKind, name string, s *subscriber) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if delete(b.topics[kind][name], s); len(b.topics[kind][name]) == 0 {
		delete(b.topics[kind], name)
	}
}

// deliver returns the number of receivers of each message. It drops a bundle that a
// later one has overtaken, and keeps nothing of the messages.
func (b *broker) deliver(in bundle) []int64 {
	receivers := make([]int64, len(in.messages))
	b.mu.Lock()
	defer b.mu.Unlock()
	latest := &b.latest[in.publisher%uint64(len(b.latest))]
	if latest.publisher == in.publisher && latest.number >= in.number {
		return receivers
	}
	*latest = in.serial
	for i, m := range in.messages {
		if m.Shard {
			receivers[i] = b.topics[shardChannels][string(m.Channel)].tell(m, "smessage")
			continue
		}
		receivers[i] = b.topics[channels][string(m.Channel)].tell(m, "message")
		for pattern, listeners := range b.topics[patterns] {
			if glob.Match([]byte(pattern), m.Channel) {
				receivers[i] += listeners.tell(m, "pmessage", pattern)
			}
		}
	}
	return receivers
}

// tell queues m, behind the words of heading, and returns for how many.
func (a audience) tell(m command.Message, heading ...string) (told int64) {
	if len(a) == 0 {
		return 0
	}
	frame := resp.AppendArray(make([]byte, 0, 64+len(m.Channel)+len(m.Payload)), len(heading)+2)
	for _, word := range heading {
		frame = resp.AppendString(frame, word)
	}
	frame = resp.AppendBulk(resp.AppendBulk(frame, m.Channel), m.Payload)
	for s := range a {
		if s.push(frame) {
			told++
		}
	}
	return told
}

// count returns the number of subscribers of each topic that q asks about and that has any.
func (b *broker) count(q topicQuery) map[string]int64 {
	counts := map[string]int64{}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, name := range q.names {
		if listeners := b.topics[q.kind][string(name)]; listeners != nil {
			counts[string(name)] = int64(len(listeners))
		}
	}
	if len(q.names) == 0 {
		for name, listeners := range b.topics[q.kind] {
			if string(q.pattern) == "*" || glob.Match(q.pattern, []byte(name)) {
				counts[name] = int64(len(listeners))
			}
		}
	}
	return counts
}

func (b *broker) size(kind topicKind) int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return int64(len(b.topics[kind]))
}
