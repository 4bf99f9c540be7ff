// Package compose tests the Dockerfile and the Compose files, through the ports that
// they publish on loopback. It needs Docker and takes minutes, so it has a build tag:
//
//	go test -tags compose -timeout 20m ./test/compose
//
// It pulls no image, and removes only what it has made.
package compose
