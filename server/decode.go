package server

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/routebook/routebook/registry"
)

// The node decodes its own requests. gRPC would answer a malformed one with INTERNAL,
// and would turn 64 MiB of empty list entries into gigabytes before any limit saw them.

// rawRequest is a request that has arrived and is not yet decoded.
type rawRequest struct{ data mem.BufferSlice }

// codec is the protobuf codec, except that it leaves a rawRequest raw.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(protocodec.Name)} }

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	raw, ok := v.(*rawRequest)
	if !ok {
		return c.CodecV2.Unmarshal(data, v)
	}
	data.Ref()
	raw.data = data
	return nil
}

// decode consumes raw.
func (n *Node) decode(raw *rawRequest, into proto.Message) error {
	buffer := raw.data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer buffer.Free()
	raw.data.Free()

	wire := buffer.ReadOnlyData()
	// An update may put and remove as many topics as a broker can have.
	limit := 2 * max(cmp.Or(n.cfg.MaxTopics, registry.DefaultMaxTopics), registry.MaxWatchTopics)
	if left := limit; len(wire) > limit {
		if field := overflowingList(wire, into.ProtoReflect().Descriptor(), &left); field != nil {
			return registry.OverLimit(string(field.Name()), "the request's lists hold more than %d entries; send fewer, or raise --max-topics", limit)
		}
	}
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(wire, into); err != nil {
		return registry.Invalid("request", "is not a valid %s: %v", proto.MessageName(into), err)
	}
	return nil
}

// overflowingList takes each list or map entry in a message off left, and returns the field at
// which that runs out. It stops at malformed input, which the decoder then reports.
func overflowingList(wire []byte, message protoreflect.MessageDescriptor, left *int) protoreflect.FieldDescriptor {
	for len(wire) > 0 {
		number, wireType, size := protowire.ConsumeField(wire)
		if size < 0 {
			return nil
		}
		whole := wire[:size]
		wire = wire[size:]
		field := message.Fields().ByNumber(number)
		if field == nil || wireType != protowire.BytesType {
			continue
		}
		if field.Cardinality() == protoreflect.Repeated {
			if *left--; *left < 0 {
				return field
			}
		}
		if field.Message() != nil {
			_, _, tagSize := protowire.ConsumeTag(whole)
			inner, _ := protowire.ConsumeBytes(whole[tagSize:])
			if found := overflowingList(inner, field.Message(), left); found != nil {
				return found
			}
		}
	}
	return nil
}

func (n *Node) receive(recv func(any) error, into any) error {
	message, ok := into.(proto.Message)
	if !ok {
		return recv(into)
	}
	var raw rawRequest
	if err := recv(&raw); err != nil {
		return err
	}
	return statusOf(n.decode(&raw, message))
}

// decodingRegistrar registers services whose requests pass through [Node.decode], and are
// read only once their caller is admitted.
type decodingRegistrar struct {
	server *grpc.Server
	node   *Node
}

func (r decodingRegistrar) RegisterService(original *grpc.ServiceDesc, impl any) {
	desc := *original
	desc.Methods, desc.Streams = slices.Clone(desc.Methods), slices.Clone(desc.Streams)
	for i, method := range desc.Methods {
		fullName := "/" + desc.ServiceName + "/" + method.MethodName
		desc.Methods[i].Handler = func(srv any, ctx context.Context, recv func(any) error, interceptor grpc.UnaryServerInterceptor) (any, error) {
			ctx, err := r.node.admitUnread(ctx, fullName)
			if err != nil {
				return nil, err
			}
			return method.Handler(srv, ctx, func(into any) error { return r.node.receive(recv, into) }, interceptor)
		}
	}
	for i, method := range desc.Streams {
		desc.Streams[i].Handler = func(srv any, stream grpc.ServerStream) error {
			return method.Handler(srv, decodingStream{stream, r.node})
		}
	}
	r.server.RegisterService(&desc, impl)
}

type decodingStream struct {
	grpc.ServerStream
	node *Node
}

func (s decodingStream) RecvMsg(into any) error { return s.node.receive(s.ServerStream.RecvMsg, into) }
