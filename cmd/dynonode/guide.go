package main

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"
)

// groups orders the help. A command that no group names is listed after them all.
var groups = []struct {
	title    string
	commands []string
}{
	{"Run nodes:", []string{"dev", "serve", "config"}},
	{"Operate a cluster:", []string{"status", "ready", "repair", "decommission", "remove"}},
	{"Move data:", []string{"backup", "restore", "import", "compact"}},
}

// examples are for the commands that bring none of their own.
var examples = map[string]string{
	"dynonode": `  dynonode dev                       # three nodes on this machine
  redis-cli -p 6379 set greeting hi  # write through one
  redis-cli -p 6380 get greeting     # read through another`,
	"dev": "  dynonode dev --nodes 5 --port 7000",
	"serve": `  dynonode serve
  dynonode serve --config /etc/dynonode/dynonode.yml
  DYNONODE_MAX_DISK=20GiB dynonode serve --data-dir /srv/dynonode`,
	"config": `  dynonode config --config /etc/dynonode/dynonode.yml
  dynonode config --dc east --max-disk 20GiB > node.yml`,
	"ready":        "  until dynonode ready; do sleep 1; done",
	"repair":       "  dynonode repair --admin 127.0.0.1:9181",
	"decommission": "  dynonode decommission --admin 127.0.0.1:9182",
	"remove":       "  dynonode remove b c",
	"backup":       "  dynonode backup ./monday",
	"restore":      "  dynonode restore ./monday --to 127.0.0.1:6379",
	"import":       "  dynonode import --from redis://127.0.0.1:6390 --to 127.0.0.1:6379",
	"compact":      "  dynonode compact --data-dir /var/lib/dynonode",
}

// guide gives root's commands their groups and examples.
func guide(root *cobra.Command) {
	root.Example = examples[root.Name()]
	for _, group := range groups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
	}
	for _, cmd := range root.Commands() {
		cmd.Example = cmp.Or(cmd.Example, examples[cmd.Name()])
		for _, group := range groups {
			if slices.Contains(group.commands, cmd.Name()) {
				cmd.GroupID = group.title
			}
		}
	}
}
