package rocketmq

import (
	"errors"
	"net"
	"strconv"
	"sync/atomic"
)

// Ports come from below the ephemeral range, so that no connection takes one while a JVM starts.
const (
	firstPort = 20910
	lastPort  = 32000
)

var portsTaken atomic.Int32

// freePort returns a port that is free, as are a broker's other two: one above, and two below.
func freePort() (int, error) {
	for {
		port := firstPort + 10*int(portsTaken.Add(1)-1) + 1
		if port > lastPort {
			return 0, errors.New("no free port is left")
		}
		if isFree(port) && isFree(port+1) && isFree(port-2) {
			return port, nil
		}
	}
}

func isFree(port int) bool {
	listener, err := net.Listen("tcp", loopback(port))
	return err == nil && listener.Close() == nil
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
