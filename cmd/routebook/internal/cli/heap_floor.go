package cli

import "runtime"

// heapFloorBytes spaces out garbage collections. A node's tables are so small that it would
// otherwise mark them all again after every few thousand queries.
const heapFloorBytes = 16 << 20

// raiseHeapFloor lasts until the returned function is called. The bytes are never touched, so they are not resident.
func raiseHeapFloor() (lower func()) {
	ballast := make([]byte, heapFloorBytes)
	return func() { runtime.KeepAlive(ballast) }
}
