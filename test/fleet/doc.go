// Package fleet tests nodes that share their routes, as real processes with a real etcd.
// Its tests need the build tag fleet; run them with `make fleet`.
package fleet
