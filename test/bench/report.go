package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// table is a Markdown table whose first row is the heading.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

func (t table) String() string {
	var text strings.Builder
	for i, row := range t {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			fmt.Fprintf(&text, "%s|\n", strings.Repeat("|---", len(row)))
		}
	}
	return text.String()
}

// failures counts failed requests by kind.
type failures map[string]int64

func (f failures) String() string {
	if len(f) == 0 {
		return "0"
	}
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(f)) {
		kinds = append(kinds, fmt.Sprint(f[kind], " ", kind))
	}
	return strings.Join(kinds, ", ")
}

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

func seconds(d time.Duration) string { return fmt.Sprintf("%.1f s", d.Seconds()) }

func mebibytes(bytes int64) string { return fmt.Sprintf("%d MiB", bytes>>20) }

// setting says where, and with which nodes, figures were taken.
func setting(nodeFlags []string) string {
	flags := "none"
	if len(nodeFlags) > 0 {
		flags = "`" + strings.Join(nodeFlags, " ") + "`"
	}
	return fmt.Sprintf("Hardware, shared by servers and clients: %s. Extra node flags: %s.", hardware(), flags)
}
