package server

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/pprof"
)

// PprofAddr is the bound address of the port for profiles, or empty if that is off.
func (n *Node) PprofAddr() string { return addressOf(n.pprofListener) }

// openPprof serves Go's profiles on a port of their own. They have no access control
// and show what is in memory, so the port is for this machine alone.
func (n *Node) openPprof(ctx context.Context) (err error) {
	if n.pprofListener, err = n.listen(ctx, "pprof-addr", n.cfg.PprofAddr); n.pprofListener == nil {
		return err
	}
	if !n.pprofListener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		return errors.New("--pprof-addr must be a loopback address, since profiles have no access control; reach it through a tunnel")
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	n.pprof = &http.Server{Handler: mux, ReadHeaderTimeout: handshakeTimeout}
	return nil
}
