package load

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// DialGRPC returns connections that last until ctx ends. On them, an [Inspect] may stand
// in for a reply message, which is then not decoded.
func DialGRPC(ctx context.Context, addr string, count int) ([]*grpc.ClientConn, error) {
	conns := make([]*grpc.ClientConn, count)
	for i := range conns {
		conn, err := grpc.NewClient("passthrough:///"+addr,
			grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
			grpc.WithStaticStreamWindowSize(1<<20), grpc.WithStaticConnWindowSize(16<<20),
			grpc.WithDefaultCallOptions(grpc.ForceCodecV2(inspectingCodec{encoding.GetCodecV2(proto.Name)})))
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		conns[i] = conn
	}
	return conns, nil
}

type inspectingCodec struct{ encoding.CodecV2 }

func (c inspectingCodec) Unmarshal(data mem.BufferSlice, into any) error {
	inspect, raw := into.(Inspect)
	if !raw {
		return c.CodecV2.Unmarshal(data, into)
	}
	buffer := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer buffer.Free()
	return inspect(buffer.ReadOnlyData())
}
