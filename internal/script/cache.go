package script

import (
	"container/list"
	"sync"
)

const maxCachedScripts, maxCachedBytes = 10_000, 32 << 20

// cache keeps the scripts that were used last. A client that is told NOSCRIPT sends the
// source again.
type cache struct {
	mu     sync.Mutex
	bySHA  map[string]*list.Element
	recent list.List // of *Script, latest first
	bytes  int       // of source
}

func (c *cache) get(sha string) *Script {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.bySHA[sha]
	if e == nil {
		return nil
	}
	c.recent.MoveToFront(e)
	return e.Value.(*Script)
}

func (c *cache) put(s *Script) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bySHA[s.SHA] != nil {
		return
	}
	if c.bySHA == nil {
		c.bySHA = map[string]*list.Element{}
	}
	c.bySHA[s.SHA], c.bytes = c.recent.PushFront(s), c.bytes+len(s.source)
	for len(c.bySHA) > maxCachedScripts || c.bytes > maxCachedBytes {
		oldest := c.recent.Remove(c.recent.Back()).(*Script)
		delete(c.bySHA, oldest.SHA)
		c.bytes -= len(oldest.source)
	}
}

func (c *cache) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bySHA, c.bytes = nil, 0
	c.recent.Init()
}
