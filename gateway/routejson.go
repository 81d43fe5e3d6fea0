package gateway

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"slices"

	"google.golang.org/protobuf/proto"

	routebookv1 "github.com/routebook/routebook/gen/routebook/v1"
	"github.com/routebook/routebook/internal/bytecache"
)

// The JSON of a route around its placement, when its other fields are empty.
const (
	emptyRouteHead = `{"topic":"",`
	emptyRouteTail = `,"etag":"","orderConf":""}`
)

// route writes r. The services leave a route's placement, its queues and groups, already
// encoded in the unknown fields, where many topics share the same bytes.
func (w *jsonWriter) route(r *routebookv1.Route) {
	encoded := r.ProtoReflect().GetUnknown()
	if len(encoded) == 0 {
		w.message(r)
		return
	}
	placement := w.placements.json(encoded)
	if placement == nil {
		w.err = fmt.Errorf("the route of %q holds bytes that are not its queues and groups", r.GetTopic())
		return
	}
	const punctuation = len(emptyRouteHead) + len(emptyRouteTail) + len(`}`)
	w.buf = slices.Grow(w.buf, len(placement)+len(r.GetTopic())+len(r.GetEtag())+len(r.GetOrderConf())+punctuation)
	w.raw(`{"topic":`)
	w.string(r.GetTopic())
	w.raw(`,`)
	w.buf = append(w.buf, placement...)
	w.raw(`,"etag":`)
	w.string(r.GetEtag())
	w.raw(`,"orderConf":`)
	w.string(r.GetOrderConf())
	w.raw(`}`)
}

// placementCache turns encoded placements into JSON, once each.
type placementCache struct {
	cache *bytecache.Cache
	// Random seeds keep a broker from crafting a placement that collides with another.
	seeds [2]maphash.Seed
}

func newPlacementCache(cache *bytecache.Cache) placementCache {
	return placementCache{cache: cache, seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}}
}

// json returns `"queues":[…],"groups":[…]`, or nil if encoded holds anything else.
func (c *placementCache) json(encoded []byte) []byte {
	key := bytecache.Key{Format: bytecache.JSON}
	binary.LittleEndian.PutUint64(key.Digest[:8], maphash.Bytes(c.seeds[0], encoded))
	binary.LittleEndian.PutUint64(key.Digest[8:], maphash.Bytes(c.seeds[1], encoded))
	return c.cache.Get(key, func() []byte { return placementJSON(encoded) })
}

func placementJSON(encoded []byte) []byte {
	var route routebookv1.Route
	if err := proto.Unmarshal(encoded, &route); err != nil {
		return nil
	}
	whole, err := appendMessage(nil, &route)
	rest, hasHead := bytes.CutPrefix(whole, []byte(emptyRouteHead))
	placement, hasTail := bytes.CutSuffix(rest, []byte(emptyRouteTail))
	if err != nil || !hasHead || !hasTail {
		return nil
	}
	return placement
}
