package server

import (
	"maps"
	"slices"
	"strconv"

	"dynonode/internal/glob"
	"dynonode/internal/record"
	"dynonode/internal/resp"
)

// settingsOf returns what CONFIG GET shows: the Redis settings that clients and
// tools ask for, as they apply here, and the node's own.
func settingsOf(cfg Config) map[string]string {
	settings := map[string]string{
		"save":                      "",
		"appendonly":                "yes",
		"databases":                 strconv.Itoa(record.Databases),
		"maxmemory":                 "0",
		"maxmemory-policy":          "noeviction",
		"timeout":                   "0",
		"cluster-enabled":           "no",
		"notify-keyspace-events":    "",
		"maxclients":                strconv.Itoa(cfg.Limits.MaxClients),
		"proto-max-bulk-len":        strconv.Itoa(cfg.Limits.MaxValueBytes),
		"client-query-buffer-limit": strconv.Itoa(cfg.Limits.MaxInputBytes),
		"slowlog-log-slower-than":   strconv.FormatInt(cfg.Limits.SlowTime.Microseconds(), 10),
		"slowlog-max-len":           strconv.Itoa(cfg.Limits.SlowEntries),
		"latency-monitor-threshold": "0",
		"read-consistency":          cfg.ReadLevel.String(),
		"write-consistency":         cfg.WriteLevel.String(),
	}
	maps.Copy(settings, cfg.Settings)
	delete(settings, "requirepass")
	return settings
}

func (c *conn) configGet(args [][]byte) {
	found := map[string]string{}
	for _, arg := range args[2:] {
		pattern := resp.AppendLower(nil, arg)
		for name, value := range c.server.settings {
			if glob.Match(pattern, []byte(name)) {
				found[name] = value
			}
		}
	}
	c.replyMap(len(found))
	for _, name := range slices.Sorted(maps.Keys(found)) {
		c.replyField(name, found[name])
	}
}
