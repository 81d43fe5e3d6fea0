//go:build etcd

// Command member is etcd, with etcd's own flags. The build tag keeps it out of `make test`.
package main

import (
	"os"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

func main() { etcdmain.Main(os.Args) }
