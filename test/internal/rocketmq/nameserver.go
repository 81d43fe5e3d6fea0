package rocketmq

import (
	"context"
	"strconv"
)

// NameServerConfig describes a Java NameServer.
type NameServerConfig struct {
	JVM
	// Properties go into namesrv.properties. The address is chosen for you.
	Properties map[string]string
}

// NameServer is a running Java NameServer.
type NameServer struct {
	*Program
	Addr string
}

// StartNameServer returns once the server is listening. The caller must Close it.
func (r *Release) StartNameServer(ctx context.Context, cfg NameServerConfig) (*NameServer, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	address := map[string]string{"bindAddress": "127.0.0.1", "listenPort": strconv.Itoa(port)}
	p, err := r.start(cfg.JVM, launch{
		mainClass:   "org.apache.rocketmq.namesrv.NamesrvStartup",
		args:        []string{"-c", "namesrv.properties"},
		nameServers: loopback(port),
		files:       map[string]string{"namesrv.properties": propertiesText(cfg.Properties, address)},
	})
	if err != nil {
		return nil, err
	}
	if err := p.awaitBoot(ctx, "The Name Server"); err != nil {
		return nil, err
	}
	return &NameServer{Program: p, Addr: loopback(port)}, nil
}
