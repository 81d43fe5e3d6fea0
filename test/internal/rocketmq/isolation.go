package rocketmq

import (
	"fmt"
	"net"
)

// CheckIsolated fails unless loopback is the only way for a packet to travel.
func CheckIsolated() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	return onlyLoopback(interfaces)
}

// Tunnel modules put an interface such as sit0 into every namespace. It is down, and passes nothing.
func onlyLoopback(interfaces []net.Interface) error {
	for _, each := range interfaces {
		if each.Flags&net.FlagLoopback == 0 && each.Flags&net.FlagUp != 0 {
			return fmt.Errorf("stock RocketMQ runs only where loopback is the only interface, and here is %s: "+
				"use `make interop`, or run under test/isolate", each.Name)
		}
	}
	return nil
}
