//go:build !linux

package network

import "net"

func quicken(conn net.Conn) net.Conn { return conn }
