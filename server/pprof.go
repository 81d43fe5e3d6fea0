package server

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/pprof"
	"net/url"
	"strings"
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
	n.pprof = &http.Server{Handler: byLocalName(mux), ReadHeaderTimeout: handshakeTimeout}
	return nil
}

// byLocalName keeps out a web page that has pointed its own name at this machine.
func byLocalName(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if host := (&url.URL{Host: r.Host}).Hostname(); !strings.EqualFold(host, "localhost") && net.ParseIP(host) == nil {
			http.Error(w, "ask for profiles by IP address or as localhost", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	}
}
