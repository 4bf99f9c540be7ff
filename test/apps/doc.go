// Package apps runs real libraries, with their default settings and key names, against
// a sharded cluster of five processes. Its tests need the build tag apps:
//
//	go test -tags apps -count=1 ./test/apps
//
// The applications are in scripts, and in golang, which is a module of its own so that
// dynonode does not depend on what they import. Each finds the nodes' addresses in
// $NODES, separated by commas, and fails with a status other than 0.
package apps
