// Package tools tests a node with the programs that operators watch it with. It needs
// Debian's chromium, promtool (in prometheus) and prometheus-redis-exporter:
//
//	go test -tags tools ./test/tools
package tools
