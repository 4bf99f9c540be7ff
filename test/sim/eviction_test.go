package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"dynonode/coordinator/evict"
	"dynonode/internal/node"
)

// cacheKeys is five times as many as fit.
const cacheKeys = 5 * smallQuota / 1000

func evicting(policy evict.Policy) func(*node.Config) {
	return func(cfg *node.Config) {
		cfg.MaxDisk = smallQuota
		cfg.EvictionPolicy = policy
	}
}

// overfill writes five times the quota at about 200 keys a second, and calls between after every 50.
func overfill(t *testing.T, n *Node, options string, between func()) {
	t.Helper()
	for from := 0; from < cacheKeys; from += 50 {
		expectAll(t, "OK", pipe(n, from, from+50, "SET {t}new:%d "+kilobyte+options))
		time.Sleep(250 * time.Millisecond)
		between()
	}
}

func TestReadsThroughAnyNodeSaveAKeyFromEviction(t *testing.T) {
	for _, policy := range []evict.Policy{evict.AllKeysLRU, evict.AllKeysLFU} {
		t.Run(policy.String(), func(t *testing.T) {
			Run(t, layout(3, 1).with(evicting(policy)), func(t *testing.T, c *Cluster) {
				a, far := c.Node("a"), c.Node("d")
				expectAll(t, "OK", pipe(a, 0, 20, "SET {t}hot:%d "+kilobyte))
				expectAll(t, "OK", pipe(a, 0, 20, "SET {t}seen:%d "+kilobyte))
				time.Sleep(time.Second)
				overfill(t, a, "", func() {
					expectAll(t, "1000", pipe(far, 0, 20, "STRLEN {t}hot:%d"))
					pipe(far, 0, 20, "EXISTS {t}seen:%d") // which is no use
					for _, n := range c.Nodes {
						if used := n.report().DataBytes; used > smallQuota*5/4 {
							t.Fatalf("%s has %d bytes", n, used)
						}
					}
				})
				c.AwaitQuiet()
				if left := pipe(a, 0, 20, "EXISTS {t}seen:%d")["1"]; left > 2 {
					t.Errorf("%d keys that nobody has read are left", left)
				}
				keys := number(a.Do("DBSIZE"))
				c.expectEverywhere(fmt.Sprint(keys), "DBSIZE")
				// bbolt lets a page become 40% full, and tombstones may displace 30% of the quota.
				if int(keys)*len(kilobyte) < smallQuota/4 {
					t.Errorf("only %d keys are left", keys)
				}
				if policy == evict.AllKeysLFU && number(a.Do("OBJECT FREQ {t}hot:0")) <= 5 {
					t.Errorf("OBJECT FREQ answers %s", a.Do("OBJECT FREQ {t}hot:0"))
				}
				if policy == evict.AllKeysLRU && number(a.Do("OBJECT IDLETIME {t}hot:0")) > number(a.Do("OBJECT IDLETIME {t}new:%d", cacheKeys-1)) {
					t.Error("OBJECT IDLETIME does not count reads")
				}
			})
		})
	}
}

func TestAVolatilePolicyTakesOnlyKeysThatExpire(t *testing.T) {
	for _, policy := range []evict.Policy{evict.VolatileLRU, evict.VolatileTTL} {
		t.Run(policy.String(), func(t *testing.T) {
			Run(t, layout(3).with(evicting(policy)), func(t *testing.T, c *Cluster) {
				a := c.Node("a")
				expectAll(t, "OK", pipe(a, 0, 50, "SET {t}kept:%d "+kilobyte))
				expectAll(t, "OK", pipe(a, 0, 20, "SET {t}late:%d "+kilobyte+" EX 9000"))
				overfill(t, a, " EX 1000", func() {})
				expectAll(t, "1", pipe(a, 0, 50, "EXISTS {t}kept:%d"))
				if left := pipe(a, 0, 20, "EXISTS {t}late:%d")["1"]; (left == 20) != (policy == evict.VolatileTTL) {
					t.Errorf("%d of the keys that expire last are left", left)
				}

				// With nothing left to take, the answer is Redis's.
				i := 50
				for ; a.Do("SET {t}kept:%d %s", i, strings.Repeat(kilobyte, 4)) == "OK"; i++ {
					time.Sleep(100 * time.Millisecond)
				}
				expectAll(t, "1", pipe(a, 0, i, "EXISTS {t}kept:%d"))
				if errors := a.Metric("dynonode_client_errors_total", "oom"); errors != 1 {
					t.Errorf("%v writes got OOM", errors)
				}
			})
		})
	}
}

func TestEvictedKeysStayGoneAndAreCountedOnce(t *testing.T) {
	Run(t, layout(3).with(withQuota), func(t *testing.T, c *Cluster) {
		a, b, away := c.abc()
		a.Expect("OK", "CONFIG SET maxmemory-policy allkeys-random notify-keyspace-events Ee")
		expectAll(t, "OK", pipe(a, 0, 100, "SET {t}old:%d "+kilobyte))
		listener := b.Dial("DC_QUORUM")
		defer listener.Close()
		listener.Do("SUBSCRIBE", "__keyevent@0__:evicted")
		away.Stop()

		overfill(t, a, "", func() {})
		time.Sleep(time.Second)
		left := number(a.Do("DBSIZE"))
		if left < cacheKeys/5/3 {
			t.Errorf("tombstones have displaced all but %d keys", left)
		}
		written := int64(100 + (cacheKeys+49)/50*50)
		if evicted := c.Total("dynonode_evicted_keys_total"); int64(evicted) != written-left {
			t.Errorf("%v evictions are counted, and %d keys are gone", evicted, written-left)
		}
		for _, field := range []string{fmt.Sprint("evicted_keys:", written-left), "maxmemory_policy:allkeys-random", fmt.Sprint("maxmemory:", smallQuota)} {
			if !slices.Contains(strings.Fields(b.Do("INFO")), field) {
				t.Errorf("INFO lacks %s", field)
			}
		}
		var gone []string
		for range written - left {
			message, err := listener.read()
			must(t, err)
			gone = append(gone, strings.TrimPrefix(message, "message __keyevent@0__:evicted "))
		}

		away.Start()
		c.AwaitHealthy()
		away.Expect("maxmemory-policy allkeys-random", "CONFIG GET maxmemory-policy")
		c.awaitNoTombstones(4 * time.Minute)
		c.expectEverywhere("0", "EXISTS %s", strings.Join(gone, " "))
	})
}

func TestACacheWithoutAMajorityStillEvicts(t *testing.T) {
	Run(t, layout(3).with(evicting(evict.AllKeysLRU)), func(t *testing.T, c *Cluster) {
		a, b, other := c.abc()
		b.Stop()
		other.Stop()
		client := a.Dial("DC_ONE")
		defer client.Close()
		for i := range 300 {
			if reply := client.Do("SET", fmt.Sprint("{t}", i), strings.Repeat(kilobyte, 5)); reply != "OK" {
				t.Fatalf("write %d answers %s", i, reply)
			}
			time.Sleep(10 * time.Millisecond)
		}
	})
}

func TestAVolatilePolicySparesAKeyThatAnotherDataCentreHasPersisted(t *testing.T) {
	Run(t, layout(1, 1).with(evicting(evict.VolatileTTL)), func(t *testing.T, c *Cluster) {
		east, west := c.DC("dc1")[0], c.DC("dc2")[0]
		east.Expect("OK", "%s SET {t}kept v EX 500", eachSafe)
		c.Split(west)
		west.Expect("1", "PERSIST {t}kept")
		for i := 0; i < cacheKeys && east.Do("SET {t}key:%d %s EX 1000", i, kilobyte) == "OK"; i++ {
			time.Sleep(10 * time.Millisecond)
		}
		c.Heal()
		c.Await(time.Minute, "the PERSIST arrives", func() bool { return east.Do("TTL {t}kept") == "-1" })
		west.Expect("v", "GET {t}kept")
	})
}

func TestAVolatilePolicyRefusesWritesWhileADataCentreIsCutOff(t *testing.T) {
	Run(t, layout(1, 1).with(evicting(evict.VolatileTTL)), func(t *testing.T, c *Cluster) {
		east, west := c.DC("dc1")[0], c.DC("dc2")[0]
		c.Split(west)
		c.awaitDown(east, west)
		for i := 0; i < cacheKeys && east.Do("SET {t}key:%d %s EX 1000", i, kilobyte) == "OK"; i++ {
			time.Sleep(100 * time.Millisecond)
		}
		if used := east.Metric("dynonode_data_bytes") / smallQuota; used > 1.1 {
			t.Errorf("writes were taken up to %.2f quotas", used)
		}
		c.Heal()
		c.Await(time.Minute, "keys are evicted again", func() bool { return east.Do("SET {t}more v EX 1000") == "OK" })
	})
}
