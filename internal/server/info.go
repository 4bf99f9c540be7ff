package server

import (
	"fmt"
	"net"
	"os"
	"runtime"
	runtimemetrics "runtime/metrics"
	"slices"
	"strconv"
	"strings"

	"dynonode/internal/resp"
)

var infoSections = []struct {
	title string
	write func(*conn, *report)
}{
	{"Server", (*conn).infoServer},
	{"Clients", (*conn).infoClients},
	{"Memory", (*conn).infoMemory},
	{"Persistence", (*conn).infoPersistence},
	{"Stats", (*conn).infoStats},
	{"Replication", (*conn).infoReplication},
	{"Cluster", (*conn).infoCluster},
	{"Keyspace", (*conn).infoKeyspace},
}

// report is the text of INFO.
type report struct{ strings.Builder }

func (r *report) text(name, value string)     { r.WriteString(name + ":" + value + "\r\n") }
func (r *report) number(name string, n int64) { r.text(name, strconv.FormatInt(n, 10)) }

func (c *conn) info(args [][]byte) {
	c.settle() // so that the counts include the commands before this one
	c.publish()
	asked := func(name string) bool {
		return slices.ContainsFunc(args[1:], func(arg []byte) bool { return resp.Is(arg, name) })
	}
	all := len(args) == 1 || asked("all") || asked("default") || asked("everything")
	var r report
	for _, section := range infoSections {
		if !all && !asked(strings.ToLower(section.title)) {
			continue
		}
		if r.Len() > 0 {
			r.WriteString("\r\n")
		}
		r.WriteString("# " + section.title + "\r\n")
		section.write(c, &r)
	}
	c.replyText(r.String())
}

func (c *conn) infoServer(r *report) {
	now := c.server.cfg.Now()
	uptime := int64(now.Sub(c.server.started).Seconds())
	_, port, err := net.SplitHostPort(c.socket.LocalAddr().String())
	if err != nil {
		port = "0"
	}
	r.text("redis_version", redisVersion)
	r.text("dynonode_version", c.server.cfg.Version)
	r.text("redis_mode", "standalone")
	r.text("os", runtime.GOOS+" "+runtime.GOARCH)
	r.number("arch_bits", strconv.IntSize)
	r.number("process_id", int64(os.Getpid()))
	r.text("tcp_port", port)
	r.number("server_time_usec", now.UnixMicro())
	r.number("uptime_in_seconds", uptime)
	r.number("uptime_in_days", uptime/(24*60*60))
}

func (c *conn) infoClients(r *report) {
	r.number("connected_clients", c.server.metrics.open.Load())
	r.number("maxclients", int64(c.server.cfg.Limits.MaxClients))
	r.number("blocked_clients", c.server.metrics.blocked.Load())
}

func (c *conn) infoMemory(r *report) {
	heap := []runtimemetrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	runtimemetrics.Read(heap)
	used := int64(heap[0].Value.Uint64())
	r.number("used_memory", used)
	r.text("used_memory_human", fmt.Sprintf("%.2fM", float64(used)/(1<<20)))
	r.number("maxmemory", 0)
	r.text("maxmemory_policy", "noeviction")
}

func (c *conn) infoPersistence(r *report) {
	r.number("loading", 0)
	r.number("aof_enabled", 1)
	r.number("rdb_bgsave_in_progress", 0)
	r.number("aof_rewrite_in_progress", 0)
}

func (c *conn) infoStats(r *report) {
	m := c.server.metrics
	r.number("total_connections_received", m.accepted.Load())
	r.number("total_commands_processed", m.processed.Load())
	r.number("rejected_connections", m.refused.Load())
	r.number("evicted_keys", 0)
	r.number("pubsub_channels", c.server.broker.size(channels))
	r.number("pubsub_patterns", c.server.broker.size(patterns))
	r.number("pubsubshard_channels", c.server.broker.size(shardChannels))
}

func (c *conn) infoReplication(r *report) {
	r.text("role", "master")
	r.number("connected_slaves", 0)
}

func (c *conn) infoCluster(r *report) { r.number("cluster_enabled", 0) }

func (c *conn) infoKeyspace(r *report) {
	for db, census := range c.server.cluster.LocalCensus() {
		if census.Keys > 0 {
			r.text("db"+strconv.Itoa(db), fmt.Sprintf("keys=%d,expires=%d,avg_ttl=0", census.Keys, census.Expiring))
		}
	}
}
