package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"github.com/routebook/routebook/server"
)

// BenchmarkGetRoute sets a node beside a server that only writes the same bytes. Both figures
// include the client's work, so their difference is what routebook adds.
func BenchmarkGetRoute(b *testing.B) {
	const path = "/v1/topics/orders/route"
	for _, groups := range []int{8, 64} {
		n := startNode(b, server.Config{})
		for group := range groups {
			n.register(group, "orders")
		}
		body := []byte(n.call("GET "+path, "").ok())
		floor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Content-Length", strconv.Itoa(len(body)))
			_, _ = w.Write(body)
		}))
		b.Cleanup(floor.Close)

		b.Run(fmt.Sprintf("groups=%d/floor", groups), poll(floor.Client(), floor.URL+path, len(body)))
		b.Run(fmt.Sprintf("groups=%d/node", groups), poll(floor.Client(), fmt.Sprint("http://", n.HTTPAddr(), path), len(body)))
	}
}

func poll(client *http.Client, url string, size int) func(*testing.B) {
	return func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			response, err := client.Get(url)
			if err != nil {
				b.Fatal(err)
			}
			read, err := io.Copy(io.Discard, response.Body)
			response.Body.Close()
			if err != nil || read != int64(size) {
				b.Fatalf("read %d of %d bytes: %v", read, size, err)
			}
		}
	}
}
