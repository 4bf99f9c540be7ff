package command

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the reference page")

const referencePath = "../../docs/commands.md"

const referenceIntro = `# Commands

<!-- Made from the command table by "go generate ./internal/command". Do not edit. -->

dynonode answers as Redis 7.0 does, in RESP2 and RESP3, except where a row below says otherwise. A command
that is not listed gets an error reply, and the connection stays open.

| Kind | Meaning |
|---|---|
| read | Runs at the read level. |
| put | A write whose reply and effect do not depend on the stored value. Runs at the write level. |
| update | Any other write. Runs once, at the steward of the key's group, at the write level. |
| keyspace | About a whole database. Waits for the connection's earlier commands. Key prefixes do not set its level. |
| connection | Answered by the node that the client is connected to. |
| broadcast | Involves the other nodes, but no stored data and no level. |

A group is the slots that share a set of replicas. A cluster of as many nodes as replicas is one group.

A command marked "per group" is split into one request for each group that it has keys in. It is atomic within
a group, not across groups. If one request fails, the reply is that error. If some of a write's
requests fail and others may have taken effect, the reply is ` + "`-UNCERTAIN`" + `.

Any other command, transaction or script may also have keys in several groups. It then runs under leases from
their stewards, isolated from other commands. It takes effect as a whole or not at all, even if the reply is
` + "`-UNCERTAIN`" + `.

A pipeline's replies keep their order, and so do its commands within a group. Commands on different groups may
take effect in another order. [Consistency](consistency.md) says at which levels all of this holds.

## Limits on size

A reply is counted before its memory is taken. One that would pass ` + "`--max-output-bytes`" + ` is treated as follows.

| Command | Outcome |
|---|---|
| A read | Gets ` + "`ERR reply is over the output limit`" + `. |
| A transaction, XREADGROUP, XCLAIM | Gets that error as a whole, and changes nothing. |
| Any other write, such as LPOP or GETDEL | Is answered in full. |
| A command in a script | Is held to [the script's memory limit](scripting.md#errors-and-limits) instead. |

SORT with GET and STORE is refused if what it would store is over that limit too. A command that would write more than
900 MiB to one group, such as RENAME of so large a key, gets an error and changes nothing.

No command makes a string grow past ` + "`--max-value-bytes`" + `. APPEND, SETRANGE, SETBIT, BITFIELD and BITOP then get
` + "`ERR string exceeds maximum allowed size`" + `, and so does a script's command with a longer argument. A string that was
stored under a higher limit can still be read and changed.
`

var groupTitles = map[string]string{
	"string": "Strings and counters", "bitmap": "Bitmaps", "hyperloglog": "HyperLogLog", "hash": "Hashes", "list": "Lists",
	"set": "Sets", "sorted-set": "Sorted sets", "geo": "Geo", "generic": "Keys", "server": "Server", "connection": "Connection",
	"stream": "Streams", "scripting": "Scripts", "pubsub": "Pub/sub", "transactions": "Transactions", "cluster": "Cluster",
}

func reference() string {
	var page strings.Builder
	page.WriteString(referenceIntro)
	group := ""
	for s := range Rows() {
		if s.Group != group {
			group = s.Group
			fmt.Fprintf(&page, "\n## %s\n\n| Command | Kind | What it does | Difference from Redis |\n|---|---|---|---|\n", groupTitles[group])
		}
		if !s.StandsAlone() {
			continue
		}
		kind := s.Kind.String()
		if s.Splits() {
			kind += ", per group"
		}
		fmt.Fprintf(&page, "| `%s` | %s | %s | %s |\n", strings.ReplaceAll(s.Usage(), "|", `\|`), kind, s.Summary, s.Note)
	}
	page.WriteString("\n## Not supported\n\nThese are all the other commands of Redis 7.0. A test compares the two lists.\n\n| Commands | The error says |\n|---|---|\n")
	for _, omission := range Omissions {
		names := strings.ToUpper(strings.ReplaceAll(strings.Join(omission.Commands, "`, `"), "|", " "))
		fmt.Fprintf(&page, "| `%s` | %s |\n", names, omission.Reason)
	}
	return page.String()
}

func TestReferenceIsCurrent(t *testing.T) {
	if *update {
		if err := os.WriteFile(referencePath, []byte(reference()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if page, err := os.ReadFile(referencePath); err != nil || string(page) != reference() {
		t.Errorf("docs/commands.md is out of date (%v): run go generate ./internal/command", err)
	}
}
